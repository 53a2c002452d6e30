//! Pairs things with their options so that no option is used twice, and as many as possible get one.

use std::collections::{BTreeMap, BTreeSet};

pub struct Pairing<T> {
    pub pairs: usize,
    /// The things that some largest pairing leaves out.
    pub dispensable: BTreeSet<T>,
}

impl<T: Copy + Ord> Pairing<T> {
    /// `possible` has each thing with one of its options.
    pub fn new<O: Copy + Ord>(possible: impl IntoIterator<Item = (T, O)>) -> Self {
        let mut options: BTreeMap<T, Vec<O>> = BTreeMap::new();
        for (thing, option) in possible {
            options.entry(thing).or_default().push(option);
        }
        let mut taken = BTreeMap::new();
        let mut dispensable = BTreeSet::new();
        for &thing in options.keys() {
            let mut asked = BTreeSet::new();
            if !find_place(thing, &options, &mut taken, &mut asked) {
                // Any of those that were asked to move could have been left out in its stead.
                dispensable.append(&mut asked);
            }
        }
        Self { pairs: taken.len(), dispensable }
    }
}

/// Takes a free option, or one whose holder can move to another.
fn find_place<T: Copy + Ord, O: Copy + Ord>(
    thing: T,
    options: &BTreeMap<T, Vec<O>>,
    taken: &mut BTreeMap<O, T>,
    asked: &mut BTreeSet<T>,
) -> bool {
    if !asked.insert(thing) {
        return false;
    }
    let own = &options[&thing];
    let free = own.iter().find(|option| !taken.contains_key(option));
    let place = free.or_else(|| own.iter().find(|option| find_place(taken[option], options, taken, asked)));
    if let Some(&option) = place {
        taken.insert(option, thing);
    }
    place.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thing_is_dispensable_if_as_many_pairs_can_be_made_without_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let possible: Vec<_> = (0..rng.usize(0..10)).map(|_| (rng.u8(0..6), rng.u8(0..5))).collect();
            let pairing = Pairing::new(possible.clone());
            assert_eq!(pairing.pairs, most_pairs(&possible), "{possible:?}");
            for &(thing, _) in &possible {
                let without: Vec<_> = possible.iter().copied().filter(|pair| pair.0 != thing).collect();
                assert_eq!(pairing.dispensable.contains(&thing), most_pairs(&without) == pairing.pairs, "{possible:?}");
            }
        }
    }

    /// By trying everything.
    fn most_pairs(possible: &[(u8, u8)]) -> usize {
        let Some((&(thing, option), rest)) = possible.split_first() else { return 0 };
        let still_free: Vec<_> = rest.iter().copied().filter(|pair| pair.0 != thing && pair.1 != option).collect();
        most_pairs(rest).max(1 + most_pairs(&still_free))
    }
}
