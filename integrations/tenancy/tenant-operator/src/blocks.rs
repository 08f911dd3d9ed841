//! Cutting ranges of addresses into blocks of one size.

use std::collections::BTreeSet;

use ipnet::IpNet;

/// The ranges of one address family.
#[derive(Debug)]
pub(crate) struct Pool {
    ranges: Vec<IpNet>,
    mask: u8,
    /// The search goes on after this block, so that a freed one rests for as long as can be.
    last: Option<IpNet>,
}

impl Pool {
    /// # Errors
    /// The first range that is smaller than a block.
    pub(crate) fn new(ranges: Vec<IpNet>, mask: u8) -> Result<Self, IpNet> {
        match ranges.iter().find(|range| range.subnets(mask).is_err()) {
            Some(small) => Err(*small),
            None => {
                Ok(Self { ranges: ranges.iter().map(IpNet::trunc).collect(), mask, last: None })
            }
        }
    }

    /// A block that overlaps none of `taken`, which may be of any size.
    pub(crate) fn take(&mut self, taken: &BTreeSet<IpNet>) -> Option<IpNet> {
        let is_ours = |block: &&IpNet| self.ranges.iter().any(|range| range.contains(*block));
        let last = self.last.or_else(|| taken.iter().rfind(is_ours).copied());
        let home = last.and_then(|last| self.ranges.iter().position(|range| range.contains(&last)));
        let rest =
            last.zip(home).and_then(|(last, at)| self.free(self.ranges[at], Some(last), taken));
        let after = home.map_or(0, |at| at + 1);
        let mut round = self.ranges[after..].iter().chain(&self.ranges[..after]);
        let block = rest.or_else(|| round.find_map(|range| self.free(*range, None, taken)))?;
        self.last = Some(block);
        Some(block)
    }

    /// Jumps over each taken block, since an IPv6 range has too many to try in turn.
    fn free(
        &self,
        range: IpNet,
        mut after: Option<IpNet>,
        taken: &BTreeSet<IpNet>,
    ) -> Option<IpNet> {
        loop {
            let start = after.map_or(Some(range.network()), |after| successor(&after))?;
            let block = IpNet::new(start, self.mask).ok()?.trunc();
            if !range.contains(&block) {
                return None;
            }
            match taken.iter().find(|it| it.contains(&block) || block.contains(*it)) {
                Some(larger) if larger.contains(&block) => after = Some(*larger),
                Some(_) => after = Some(block),
                None => return Some(block),
            }
        }
    }
}

fn successor(block: &IpNet) -> Option<std::net::IpAddr> {
    Some(match block {
        IpNet::V4(v4) => {
            std::net::Ipv4Addr::from_bits(v4.broadcast().to_bits().checked_add(1)?).into()
        }
        IpNet::V6(v6) => {
            std::net::Ipv6Addr::from_bits(v6.broadcast().to_bits().checked_add(1)?).into()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nets<T: FromIterator<IpNet>>(text: &str) -> T {
        text.split_whitespace().map(|net| net.parse().unwrap()).collect()
    }

    #[test]
    fn blocks_in_order_until_none_is_left() {
        for (ranges, mask, taken, expected) in [
            ("10.0.0.0/23 10.9.0.7/24", 24, "", "10.0.0.0/24 10.0.1.0/24 10.9.0.0/24"),
            ("10.0.0.0/22", 24, "10.0.1.0/24", "10.0.2.0/24 10.0.3.0/24 10.0.0.0/24"),
            ("10.0.0.0/22", 24, "10.0.0.0/23 10.0.2.64/26 fd00::/8", "10.0.3.0/24"),
            ("10.0.0.0/23 10.0.1.0/24", 24, "", "10.0.0.0/24 10.0.1.0/24"),
            ("255.255.255.0/24", 25, "", "255.255.255.0/25 255.255.255.128/25"),
            ("fd00::/16", 64, "fd00::/8", ""),
            ("fd00::/63", 64, "", "fd00::/64 fd00:0:0:1::/64"),
        ] {
            let (mut pool, mut taken) =
                (Pool::new(nets(ranges), mask).unwrap(), nets::<BTreeSet<_>>(taken));
            let given =
                std::iter::from_fn(|| pool.take(&taken).inspect(|block| _ = taken.insert(*block)));
            assert_eq!(given.collect::<Vec<_>>(), nets::<Vec<_>>(expected), "{ranges}");
        }
        assert!(Pool::new(nets("10.0.0.0/25"), 24).is_err());
    }
}
