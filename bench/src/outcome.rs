//! What a row's samples came to. It holds all that printing and drawing need.

use serde::{Deserialize, Serialize};

use crate::spread::Spread;

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub name: String,
    pub title: String,
    /// Of the machine that measured it.
    pub cores: usize,
    pub measures: Vec<String>,
    pub scores: Vec<Score>,
}

/// One entrant's figures.
#[derive(Serialize, Deserialize)]
pub struct Score {
    pub entrant: String,
    /// By measure.
    pub spreads: Vec<Spread>,
    /// What its first sample held beyond the measures.
    pub series: Vec<f64>,
}

impl Score {
    pub fn is_ours(&self) -> bool {
        self.entrant.starts_with("shiftwork")
    }
}

impl Outcome {
    pub fn ours(&self) -> impl Iterator<Item = &Score> {
        self.scores.iter().filter(|score| score.is_ours())
    }

    pub fn best_peer(&self, measure: usize) -> Option<&Score> {
        let peers = self.scores.iter().filter(|score| !score.is_ours());
        peers.min_by(|a, b| a.spreads[measure].median.total_cmp(&b.spreads[measure].median))
    }

    /// The best peer's median over that of `ours`.
    pub fn lead(&self, ours: &Score, measure: usize) -> Option<f64> {
        let lead = self.best_peer(measure)?.spreads[measure].median / ours.spreads[measure].median;
        // A ratio of shortfalls, which may be about zero, would mean nothing.
        let is_share = self.measures[measure].starts_with('%');
        (!lead.is_nan() && !is_share).then_some(lead)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_our_entrants_is_compared_with_the_best_peer() {
        let medians = [("shiftwork", 1.0), ("shiftwork + name", 8.0), ("slow", 9.0), ("fast", 4.0)];
        let scores = medians.map(|(entrant, median)| Score {
            entrant: entrant.into(),
            spreads: vec![Spread::of([median])],
            series: Vec::new(),
        });
        let outcome = Outcome {
            name: "row".into(),
            title: "Row".into(),
            cores: 2,
            measures: vec!["ns".into()],
            scores: scores.into(),
        };
        assert!(outcome.ours().map(|ours| outcome.lead(ours, 0)).eq([Some(4.0), Some(0.5)]));
    }
}
