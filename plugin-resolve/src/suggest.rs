use crate::key::short_forms;

const MOST: usize = 5;

/// The names that a user may have meant by `typed`, best first: those within a few typing slips,
/// then those that contain it.
///
/// ```
/// let names = ["example.io/memory", "example.io/disk"];
/// assert_eq!(plugin_resolve::suggest("memroy", names), ["example.io/memory"]);
/// ```
pub fn suggest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = typed.to_lowercase();
    // A shared domain would make every name look close.
    let word = typed.rsplit_once('/').map_or(&*typed, |(_, word)| word);
    let slips = word.chars().count().div_ceil(3).min(3);
    let mut close: Vec<(usize, &str)> = Vec::new();
    for name in names.into_iter().filter(|_| !word.is_empty()) {
        let lower = name.to_lowercase();
        let distance = std::iter::once(&*lower)
            .chain(short_forms(&lower))
            .filter(|form| form.len().abs_diff(word.len()) <= 4 * slips)
            .map(|form| strsim::osa_distance(word, form))
            .filter(|&distance| distance <= slips && distance < word.len())
            .min();
        let contains = || (word.len() > 2 && lower.contains(word)).then_some(slips + 1);
        close.extend(distance.or_else(contains).map(|distance| (distance, name)));
    }
    close.sort_unstable();
    close.dedup();
    close.into_iter().take(MOST).map(|(_, name)| name).collect()
}
