//! RTK's XML of a scan's geometry, as its documentation defines it.

use backray_math::vector::{Vector, plus, scaled};
use roxmltree::{Document, Node, ParsingOptions};

/// Views whose two steps are 1 mm long, since RTK keeps a pixel's size with the images.
#[derive(Debug)]
pub struct Rtk {
    /// Twelve numbers for each, with RTK's y for z and its z for −y. The detector's middle is its origin.
    pub views: Vec<[f64; 12]>,
    pub is_parallel: bool,
}

/// Whether a text is XML, and no table.
pub fn is_xml(bytes: &[u8]) -> bool {
    encoding_rs::UTF_8.decode(bytes).0.trim_start().starts_with('<')
}

/// The views of a file.
pub fn parse(bytes: &[u8]) -> Result<Rtk, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text.trim_start(), options)
        .map_err(|why| format!("it is not sound XML: {why}"))?;
    let root = document.root_element();
    if !root.has_tag_name("RTKThreeDCircularGeometry") {
        return Err(format!(
            "it is XML of <{}>, and not RTK's <RTKThreeDCircularGeometry>",
            root.tag_name().name()
        ));
    }
    if !matches!(root.attribute("version"), Some("2" | "3")) {
        return Err("only versions 2 and 3 of RTK's geometry are read".into());
    }
    // As RTK reads them, values hold from where they stand until they are given again.
    let (mut values, mut views, mut parallel) = (Values::default(), Vec::new(), Vec::new());
    for element in root.children().filter(Node::is_element) {
        if !element.has_tag_name("Projection") {
            values.take(element)?;
            continue;
        }
        element.children().filter(Node::is_element).try_for_each(|child| values.take(child))?;
        views.push(values.view());
        parallel.push(values.source_to_detector == 0.0);
    }
    parallel.dedup();
    match parallel[..] {
        [is_parallel] => Ok(Rtk { views, is_parallel }),
        [] => Err("it has no <Projection>".into()),
        _ => Err("it mixes a parallel beam with a cone".into()),
    }
}

/// Lengths are in mm, and angles in degrees.
#[derive(Default)]
struct Values {
    gantry: f64,
    out_of_plane: f64,
    in_plane: f64,
    source_to_axis: f64,
    source_to_detector: f64,
    source_offset: [f64; 2],
    detector_offset: [f64; 2],
}

impl Values {
    fn take(&mut self, element: Node<'_, '_>) -> Result<(), String> {
        let (name, mut radius) = (element.tag_name().name(), 0.0);
        let value = match name {
            "GantryAngle" | "Angle" => &mut self.gantry,
            "OutOfPlaneAngle" => &mut self.out_of_plane,
            "InPlaneAngle" => &mut self.in_plane,
            "SourceToIsocenterDistance" => &mut self.source_to_axis,
            "SourceToDetectorDistance" => &mut self.source_to_detector,
            "SourceOffsetX" => &mut self.source_offset[0],
            "SourceOffsetY" => &mut self.source_offset[1],
            "ProjectionOffsetX" => &mut self.detector_offset[0],
            "ProjectionOffsetY" => &mut self.detector_offset[1],
            "RadiusCylindricalDetector" => &mut radius,
            _ => return Ok(()),
        };
        let number = element.text().and_then(|text| text.trim().parse::<f64>().ok());
        *value = number.filter(|number| number.is_finite()).ok_or_else(|| {
            format!(
                "<{name}> on line {} is not a number",
                element.document().text_pos_at(element.range().start).row
            )
        })?;
        if radius == 0.0 {
            Ok(())
        } else {
            Err("its detector is cylindrical, and only flat ones are supported".into())
        }
    }

    fn view(&self) -> [f64; 12] {
        // RTK's x, y and z, which then turn with the gantry and the panel.
        let mut axes: [Vector; 3] = [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]];
        for (degrees, [from, to]) in
            [(self.gantry, [2, 0]), (self.out_of_plane, [1, 2]), (self.in_plane, [0, 1])]
        {
            let (sin, cos) = degrees.to_radians().sin_cos();
            [axes[from], axes[to]] = [
                plus(scaled(cos, axes[from]), sin, axes[to]),
                plus(scaled(cos, axes[to]), -sin, axes[from]),
            ];
        }
        let point =
            |[x, y]: [f64; 2], z: f64| plus(plus(scaled(z, axes[2]), x, axes[0]), y, axes[1]);
        let [source, middle] = match self.source_to_detector {
            0.0 => [scaled(-1.0, axes[2]), point(self.detector_offset, 0.0)],
            far => [
                point(self.source_offset, self.source_to_axis),
                point(self.detector_offset, self.source_to_axis - far),
            ],
        };
        std::array::from_fn(|k| [source, middle, axes[0], axes[1]][k / 3][k % 3])
    }
}
