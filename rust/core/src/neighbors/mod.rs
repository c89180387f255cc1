//! Searches that depend on distances alone.

mod knn;
mod matching;
mod nearest;
mod nn_descent;
mod pairwise;
mod sink;
mod spanning;

pub use knn::{
    EdgeDistances, KnnGraph, NeighborLists, build_knn_graph, find_knn_of_queries, find_knn_of_rows,
    get_approximation_seed,
};
pub use matching::find_max_matching;
pub use nearest::{NearestCriteria, NearestPoints, find_nearest};
pub use pairwise::compute_pairwise_distances;
pub use spanning::find_spanning_edges;
