//! Common cards, and what they have to give once the driver has made its reservation.

use vramark_core::Bytes;

/// A size in GB as sold, and MiB to give. Those for 8, 16, 48, 80 and 141 GB are from nvidia-smi on real cards; the
/// others allow for a like reservation.
const CARDS: [(u32, u64); 14] = [
    (4, 3_696),
    (6, 5_744),
    (8, 7_792),
    (10, 9_800),
    (12, 11_830),
    (16, 15_942),
    (20, 20_000),
    (24, 24_100),
    (32, 32_100),
    (40, 40_300),
    (48, 45_459),
    (80, 81_080),
    (96, 97_200),
    (141, 143_157),
];

pub struct Card {
    pub gigabytes: u32,
    pub offers: Bytes,
}

pub fn smallest_for(need: Bytes) -> Option<Card> {
    CARDS.iter().map(|&(gigabytes, mib)| Card { gigabytes, offers: Bytes::mib(mib) }).find(|card| card.offers >= need)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_offers_less_than_its_name_says() {
        let sizes =
            [7_792, 7_808, 46_000, 200_000].map(|need| smallest_for(Bytes::mib(need)).map(|card| card.gigabytes));
        assert_eq!(sizes, [Some(8), Some(10), Some(80), None]);
    }
}
