//! Counters that outlive the pools and lanes that they count.

/// Brings `published` up to `counts`, and returns what that added to each.
pub(super) fn catch_up(published: &mut Vec<u64>, counts: &[u64]) -> Vec<u64> {
    // Another thread may have published a later reading first.
    let published_or_zero = published.iter().chain(std::iter::repeat(&0));
    let news: Vec<_> = counts
        .iter()
        .zip(published_or_zero)
        .map(|(count, old)| count.saturating_sub(*old))
        .collect();
    add(published, &news);
    news
}

pub(super) fn add(totals: &mut Vec<u64>, news: &[u64]) {
    totals.resize(news.len(), 0);
    totals.iter_mut().zip(news).for_each(|(total, new)| *total = total.saturating_add(*new));
}
