//! Who comes: a fixed crowd, in which a few visitors make much of the traffic.

use fastrand::Rng;

use super::pick;

const CROWD: u32 = 1 << 15;

#[rustfmt::skip]
const REGIONS: [&str; 31] = [
    "广东", "江苏", "浙江", "山东", "北京", "上海", "河南", "四川", "河北", "湖北", "湖南",
    "福建", "安徽", "辽宁", "陕西", "江西", "重庆", "广西", "云南", "山西", "天津", "黑龙江",
    "贵州", "吉林", "内蒙古", "新疆", "甘肃", "海南", "宁夏", "青海", "西藏",
];

const BROWSERS: [&str; 4] = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/71.0.3578.98 Safari/537.36",
    "Mozilla/5.0 (Windows NT 6.1; rv:64.0) Gecko/20100101 Firefox/64.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 12_1 like Mac OS X) AppleWebKit/605.1.15 Mobile/16B92",
    "Mozilla/5.0 (Linux; Android 8.1.0) AppleWebKit/537.36 Chrome/70.0.3538.110 Mobile Safari/537.36",
];

/// One cache line, with nothing to follow but small shared tables.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Visitor {
    address: [u8; 15],
    address_length: u8,
    pub(super) user: u64,
    pub(super) region: &'static str,
    pub(super) browser: &'static str,
}

impl Visitor {
    fn new(index: u32, random: &mut Rng) -> Self {
        // An odd factor scatters visitors over 198.18.0.0/15, which is reserved for benchmarks,
        // and gives no two the same address.
        let [_, second, third, fourth] = (index.wrapping_mul(40_503) & 0x1_ffff).to_be_bytes();
        let text = std::net::Ipv4Addr::new(198, 18 + second, third, fourth).to_string();
        let mut address = [0; 15];
        address[..text.len()].copy_from_slice(text.as_bytes());
        // Drawing from a random prefix favours the populous regions at the front.
        let regions = &REGIONS[..random.u32(1..=REGIONS.len() as u32) as usize];
        Self {
            address,
            address_length: text.len() as u8,
            user: random.u64(10u64.pow(18)..1 << 63),
            region: pick(regions, random),
            browser: pick(&BROWSERS, random),
        }
    }

    pub(super) fn address(&self) -> &[u8] {
        &self.address[..usize::from(self.address_length)]
    }
}

pub(super) struct Visitors {
    crowd: Vec<Visitor>,
    /// Not shared, so that picking ahead does not change what else is drawn.
    random: Rng,
}

impl Visitors {
    pub(super) fn new(mut random: Rng) -> Self {
        Self { crowd: (0..CROWD).map(|index| Visitor::new(index, &mut random)).collect(), random }
    }

    /// The busiest hundredth of the crowd makes a fifth of the lines.
    pub(super) fn pick(&mut self) -> Visitor {
        let draw = u64::from(self.random.u32(..1 << 21));
        self.crowd[(draw.pow(3) / ((1 << 63) / u64::from(CROWD))) as usize]
    }
}
