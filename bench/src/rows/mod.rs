//! What is measured, and on which pools. A topic has a file here, and its workloads one in `work`.

mod awaits;
mod capture;
mod economy;
mod entrants;
mod graphs;
mod joins;
mod lanes;
mod options;
mod overload;
mod pipelines;
mod sizing;
mod sqlite;
mod tenants;
mod timers;

use crate::row::Row;

pub fn all() -> Vec<Row> {
    let topics = [
        awaits::rows(),
        sqlite::rows(),
        capture::rows(),
        options::rows(),
        joins::rows(),
        economy::rows(),
        pipelines::rows(),
        timers::rows(),
        tenants::rows(),
        lanes::rows(),
        graphs::rows(),
        sizing::rows(),
        overload::rows(),
    ];
    topics.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    /// A sample's process finds its work by these names.
    #[test]
    fn names_are_unique() {
        let mut rows = HashSet::new();
        for row in super::all() {
            let mut entrants = HashSet::new();
            assert!(
                row.entrants.iter().all(|entrant| entrants.insert(entrant.name)),
                "{}",
                row.name
            );
            assert!(rows.insert(row.name));
        }
    }
}
