use super::{Column, List, angles, per_image, shifts, views};
use crate::units::AngleUnit;

#[test]
fn every_way_of_saving_gives_the_same_angles() {
    for text in [
        "-1.5\n0\n22.25\n",
        "\u{feff}Angle\r\n-1.5\r\n\r\n0\r\n22.25",
        "# scan 7\r-1.5 # first\r0\r2.225e1\r",
        "-1.5, 0, 22.25",
        "[-1.5,0,22.25,]\n",
        "[ -1.5 0. 22.25 ]\n",
        "-1,5;0;22,25",
        "-1,5\n0\n22,25",
        "Winkel\n-1,5\n0\n22,25",
        "\"theta\";\n\"\u{2212}1,5\";\n0;\n22,25;\n",
        "-1,5\t0\t22,25\n",
        "Scan 7\n\nangle (deg),exposure (ms)\n-1.5,500\n0,500\n22.25,500\n",
        "sep=;\nframe;time;Rotation angle\n;;\n1;0,1;-1,5\n2;0,2;0\n3;0,3;22,25\n",
        ",angle\n0,-1.5\n1,0\n2,22.25\n",
        ",0\n0,-1.5\n1,0\n2,22.25\n",
        "\"\",\"x\"\n\"1\",-1.5\n\"2\",0\n\"3\",22.25\n",
        "\"theta\" \"dose\"\n\"1\" -1.5 7\n\"2\" 0 7\n\"3\" 22.25 7\n",
        "file,angle\na 1.tif,-1.5\na 2.tif,0\na 3.tif,22.25\n",
        "# time theta\n5 -1.5\n6 0\n7 22.25\n",
        "time,angle\ns,deg\n5,-1.5\n6,0\n7,22.25\n",
        ";;angle\n;;-1,5\n;;0\n;;22,25\n",
        "Angle (deg)\n-1,5\n0,0\n22,25\n",
        "[\n -1.5,\n 0.0,\n 22.25\n]",
        "-1.5;\n0;\n22.25",
        "# rotation angles (one per line)\n-1.5\n0\n22.25\n",
        "Angle(s)\n-1.5\n0\n22.25\n",
        "[angles]\n-1.5\n0\n22.25\n",
        "index,0\n0,-1.5\n1,0\n2,22.25\n",
        "\"x\"\n\"1\" -1.5\n\"2\" 0\n\"3\" 22.25\n",
        "dose,angle\n5%,-1.5\n6%,0\n7%,22.25\n",
    ] {
        assert_eq!(
            angles(text.as_bytes()).map(|list| list.values),
            Ok(vec![-1.5, 0.0, 22.25]),
            "{text:?}"
        );
    }
    let text = "\u{feff}theta (rad)\r\n0.5\r\n1\r\n";
    let wide = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(angles(&wide), Ok(List { values: vec![0.5, 1.0], unit: Some(AngleUnit::Radians) }));
    assert_eq!(angles(b"0\xb0\n9\xb0").unwrap().unit, Some(AngleUnit::Degrees));
    assert_eq!(angles(b"Angle (\xb0)\n\"1 \xb0\"\n2\xb0 # \xe9").unwrap().values, [1.0, 2.0]);
    assert_eq!(angles(b"0\n0.0\n1.5\n").unwrap().values, [0.0, 1.5]);
    assert_eq!(angles(b"0\n0.5\n1.0\n").unwrap().values, [0.0, 0.5, 1.0]);
    assert_eq!(angles(b"0,0\n1,0\n2,0").unwrap().values, [0.0, 1.0, 2.0]);
    assert_eq!(angles(b"angle,exposure\n0,500\n6,500\n").unwrap().values, [0.0, 6.0]);
    assert_eq!(angles(b"angle\n0,5\n6,5\n").unwrap().values, [0.5, 6.5]);
}

#[test]
fn angles_are_never_guessed_at() {
    for (text, cause) in [
        ("0,0\n1,2\n2,4\n", "decimal marks"),
        ("0,500\n7,500\n12,500\n", "decimal marks"),
        ("0 0.0\n1 0.5\n", "line 1 has 2 numbers"),
        ("0\n1\nend\n", "line 3"),
        ("0\n1\nlost\n3\n4\n5\n", "line 3"),
        ("0\n1 2\n3\n", "line 2"),
        ("theta\n", "no numbers"),
        ("# angles\n0,0\n1,6\n2,12\n", "decimal marks"),
        ("a,b\n0,500\n6,500\n", "headed \"a\", \"b\""),
        ("theta,omega\n0,1\n6,7\n", "just one"),
        ("exposure (ms)\n1\n2\n", "exposure"),
        ("angle (mrad)\n1\n2\n", "degrees or radians"),
    ] {
        let found = angles(text.as_bytes());
        assert!(found.as_ref().is_err_and(|error| error.contains(cause)), "{text:?}: {found:?}");
    }
}

#[test]
fn headings_choose_the_shifts() {
    for text in [
        "1 -2\n3.5 4\n",
        "1,-2\n3.5,4\n",
        "1;-2\n3,5;4\n",
        "ShiftY,ShiftX\n-2,1\n4,3.5\n",
        "deltaY,deltaX\n-2,1\n4,3.5\n",
        "Y Offset (px)\tX Offset (px)\n-2\t1\n4\t3.5\n",
        "dy (px) dx (px)\n-2 1\n4 3.5\n",
        "y,x\npx,px\n-2,1\n4,3.5\n",
        "y,x\n# found on Monday\n-2,1\n4,3.5\n",
        "Drift of scan 7\ny x\n-2 1\n4 3.5\n",
        "row col\n-2 1\n4 3.5\n",
        "Row,X,Y\n0,1,-2\n1,3.5,4\n",
        "Column1,Column2\n1,-2\n3.5,4\n",
        ",dx,dy\n0,1,-2\n1,3.5,4\n",
        ",0,1\n0,1,-2\n1,3.5,4\n",
        "\tx\ty\n0\t1\t-2\n1\t3.5\t4\n",
        "\"\",\"V1\",\"V2\"\n\"1\",1,-2\n\"2\",3.5,4\n",
        "\"y\" \"x\"\n\"1\" -2 1\n\"2\" 4 3.5\n",
        "x,y,score\n1,-2,0.9\n3.5,4,0.8\n",
        "# y x\n-2 1\n4 3.5\n",
        "# columns: dy, dx\n-2 1\n4 3.5\n",
        "# found by correlation\n1 -2\n3.5 4\n",
        "# measured shifts\n1 -2\n3.5 4\n",
        "# one row per projection\n1 -2\n3.5 4\n",
        "# voxel 1.3 um\nx,y\n1,-2\n3.5,4\n",
        "# name: s\n# type: matrix\n# rows: 2\n# columns: 2\n 1 -2\n 3.5 4\n",
        "x,row\n1,-2\n3.5,4\n",
        "x (right),y (down)\n1,-2\n3.5,4\n",
        "Y1,X1\n-2 1\n4 3.5\n",
        "# shift_v shift_h\n-2 1\n4 3.5\n",
        "# ypos xpos\n-2 1\n4 3.5\n",
        "vert horiz\n-2,1\n4,3.5\n",
        "# (row, col)\n-2 1\n4 3.5\n",
        "# shifts (y, x)\n-2 1\n4 3.5\n",
        "[[ 1.  -2. ]\n [ 3.5  4. ]]\n",
        "0,1\n1.0,-2.0\n3.5,4.0\n",
        "\"V1\" \"V2\"\n\"1\" 1 -2\n\"2\" 3.5 4\n",
    ] {
        assert_eq!(shifts(text.as_bytes()), Ok(vec![[1.0, -2.0], [3.5, 4.0]]), "{text:?}");
    }
    assert_eq!(shifts(b"frame,dy\n0,2\n1,3\n"), Ok(vec![[0.0, 2.0], [0.0, 3.0]]));
    assert_eq!(shifts(b"# angle shift\n0 2\n9 3\n"), Ok(vec![[2.0, 0.0], [3.0, 0.0]]));
    assert_eq!(shifts(b"shift\n2\n3\n"), Ok(vec![[2.0, 0.0], [3.0, 0.0]]));
}

#[test]
fn shifts_are_never_guessed_at() {
    for (heading, cause) in [
        ("x,z", "headed \"x\", \"z\""),
        ("u,v", "headed"),
        ("x,x", "headed"),
        ("x,n", "headed"),
        ("# z x", "headed"),
        ("x (m),y (m)", "pixels"),
        ("x (um),y (um)", "pixels"),
        ("x,y\nmm,mm", "pixels"),
        ("# in mm\nx,y", "pixels"),
        ("# found along y and then x", "vertical shift first"),
    ] {
        let found = shifts(format!("{heading}\n1.5,2\n3,-4\n").as_bytes());
        assert!(found.as_ref().is_err_and(|error| error.contains(cause)), "{heading:?}: {found:?}");
    }
    assert!(shifts(b"Image shifts\n1.5 2\n3 4\n").unwrap_err().contains("headed"));
    assert!(shifts(b",x,y\n0,1.5,2\n1,3,\n").unwrap_err().contains("line 3"));
    assert!(shifts(b"1,5\n3,7\n2,9\n").unwrap_err().contains("decimal marks"));
}

#[test]
fn a_scanners_table_may_have_numbers_above_its_heading() {
    let text = "Projections\tFrames\tExposure(ms)\n2\t1\t708.00\nProjection\tAngle(deg)\tTime(s)\n\
                1\t000.0342\t002.8319\n2\t000.2617\t003.5397\n";
    assert_eq!(per_image(text.as_bytes(), Column::At(1), 2), Ok(Some(vec![0.0342, 0.2617])));
    assert_eq!(per_image(b"1:0.5\n2:1.5\n", Column::At(1), 2), Ok(Some(vec![0.5, 1.5])));
    assert_eq!(per_image(text.as_bytes(), Column::Named("MeanGV"), 2), Ok(None));
}

#[test]
fn a_views_numbers_are_taken_by_name_or_by_place() {
    let expected = Ok(vec![std::array::from_fn(|k| k as f64 + 5.0); 2]);
    let (row, names) = ("5,6,7,8,9,10,11,12,13,14,15,16", "dX,dY,dZ,uX,uY,uZ,vX,vY,vZ");
    let moved = "8,9,10,11,12,13,14,15,16,0.5,5,6,7";
    for text in [
        format!("{row}\n{row}"),
        format!("0,{row}\n1,{row}"),
        format!("srcX,srcY,srcZ,{names}\n{row}\n{row}"),
        format!("{names},time,source_x,source_y,source_z\n{moved}\n{moved}"),
    ] {
        assert_eq!(views(text.as_bytes()), expected, "{text}");
    }
    let unknown = format!("a,b,c,{names}\n{row}\n{row}");
    assert!(views(unknown.as_bytes()).unwrap_err().contains("sx, sy, sz"));
}
