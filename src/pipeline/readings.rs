use crate::Result;
use crate::io::Scan;
use crate::recon::Resources;
use crate::settings::Settings;
pub(super) fn settle(_: &Settings, _: &mut Scan, _: Resources<'_>) -> Result<()> {
    Ok(())
}
