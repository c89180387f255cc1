//! The decision graph: each point's parent and δ, and the ranking of centres.

mod clusters;
mod gamma;
mod parents;
mod rows;

pub use clusters::find_cluster_maxima;
pub(crate) use clusters::find_first_points;
pub use gamma::select_top_gamma;
pub use parents::find_parents;
pub use rows::{expand_decision_graph, expand_labels};
