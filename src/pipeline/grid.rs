//! From settings to the grid of voxels that they ask for.

use backray_math::{Grid, Trajectory};

use crate::io::scan::binned_range;
use crate::settings::Settings;
use crate::{Error, Result};

impl Settings {
    /// Whether a volume's voxels are other than the detector's binned pixels. `rows` and `roi` then
    /// count those voxels, and otherwise the pixels before binning.
    pub(super) fn counts_voxels(&self, trajectory: &Trajectory) -> bool {
        let is_square = matches!(trajectory, Trajectory::Circle(_, beam) if beam.aspect() == 1.0 && !beam.climbs());
        let is_level =
            self.rotate.is_none_or(|[_, about_x, about_y]| [about_x, about_y] == [0.0; 2]);
        !is_square || !is_level || self.voxel_size.is_some() || self.volume_shape.is_some()
    }

    /// The grid for a trajectory whose lengths count this `unit`, on a detector that had these
    /// `columns` before it was binned by `factor`.
    #[doc(hidden)]
    pub fn grid(
        &self,
        trajectory: &Trajectory,
        unit: Option<f64>,
        columns: usize,
        factor: usize,
    ) -> Result<Grid> {
        let turns = self.rotate.unwrap_or_default().map(f64::to_radians);
        let mut grid = Grid::default().with_mask(!self.no_mask).with_rotation(turns);
        if let Some(size) = self.voxel_size {
            let lack = || {
                Error::Data("`voxel_size` needs `pixel_size`, which the scan does not give".into())
            };
            grid = grid.with_voxel_size(size / unit.ok_or_else(lack)?);
        }
        if let Some(shape) = self.volume_shape {
            grid = grid.with_shape(shape);
        }
        let Some([x, y]) = self.roi.clone() else { return Ok(grid) };
        let side = match trajectory {
            Trajectory::Circle(geometry, _) if !self.counts_voxels(trajectory) => {
                match geometry.is_sized() {
                    true => geometry.size() * factor,
                    false if self.half_acquisition => geometry.clone().widened()?.size() * factor,
                    false => columns,
                }
            }
            _ => return Ok(grid.with_roi(x, y)),
        };
        Ok(grid
            .with_roi(binned_range("roi", x, side, factor)?, binned_range("roi", y, side, factor)?))
    }
}
