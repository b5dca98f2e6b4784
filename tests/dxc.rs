//! Compiles with DXC every HLSL file in the folders that it is given, as wgpu would.
//!
//! Wine's DX12 lacks shader model 6, so `scripts/test-windows` cannot reach DXC through wgpu.

#[cfg(not(windows))]
fn main() {
    eprintln!("this test is for Windows: run scripts/test-windows");
    std::process::exit(1);
}

#[cfg(windows)]
fn main() {
    use libtest_mimic::{Arguments, Trial};

    let folders = std::env::args().skip(1);
    let files = folders.flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let mut files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension().is_some_and(|extension| extension == "hlsl"));
    // A file is named by its content.
    files.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    files.dedup_by(|a, b| a.file_name() == b.file_name());
    assert!(!files.is_empty(), "no shaders were captured");
    assert!(compile(b"[numthreads(1, 1, 1)] void main() { undeclared(); }").is_err());

    let trial = |path: std::path::PathBuf| {
        Trial::test(path.display().to_string(), move || Ok(compile(&std::fs::read(path)?)?))
    };
    let arguments = Arguments { quiet: true, ..Default::default() };
    libtest_mimic::run(&arguments, files.into_iter().map(trial).collect()).exit();
}

#[cfg(windows)]
fn compile(text: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
    use windows::Win32::Graphics::Direct3D::Dxc;
    use windows::core::w;

    let source = Dxc::DxcBuffer {
        Ptr: text.as_ptr().cast(),
        Size: text.len(),
        Encoding: Dxc::DXC_CP_UTF8.0,
    };
    let options = [w!("-T"), w!("cs_6_0"), w!("-HV"), w!("2018"), w!("-no-warnings"), w!("-Ges")];
    // SAFETY: the source and the options outlive the calls, and the blob outlives its slice.
    unsafe {
        let compiler: Dxc::IDxcCompiler3 = Dxc::DxcCreateInstance(&Dxc::CLSID_DxcCompiler)?;
        let result: Dxc::IDxcResult = compiler.Compile(&source, Some(&options), None)?;
        if result.GetStatus()?.is_ok() {
            return Ok(());
        }
        let errors = result.GetErrorBuffer()?;
        let errors =
            std::slice::from_raw_parts(errors.GetBufferPointer().cast(), errors.GetBufferSize());
        Err(String::from_utf8_lossy(errors).into())
    }
}
