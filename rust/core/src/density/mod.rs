//! The density ρ of each point, and the cutoff that sets its scale.

mod cutoff;
mod gaussian;
mod knn;
mod quantile;
mod sum;

pub use cutoff::{compute_cutoff_density, estimate_points_within};
pub use gaussian::{GAUSSIAN_RADIUS_FACTOR, compute_gaussian_density};
pub use knn::{compute_knn_density, compute_mean_squares, convert_mean_squares};
pub use quantile::{CountingUnit, compute_distance_quantile};
