//! Running topologies on a cluster: nimbus, supervisors and workers, coordinated by ZooKeeper.

pub mod scheduler;
pub mod security;
pub mod transport;
