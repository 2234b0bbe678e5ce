//! A web service on a library, and the ways in which it regresses.

use std::time::Duration;

use fastrand::Rng;
use profiler_model::{Cost, Extent, FunctionKind, Meta, Profile, SampleType};
use profiler_report::diff::Side;

use crate::chance::{normal, poisson};

pub(crate) const PERIOD: f64 = 1e9 / 19.0;
pub(crate) const WINDOW_SECONDS: u64 = 10;
const SERVER: &str = "org.apache.Server.run;org.apache.Server.dispatch";
const PAGES: [&str; 5] = ["Orders.list", "Cart.show", "Search.run", "Account.show", "Home.show"];

/// Stacks, and their weights. Those of the unchanged service add up to 100.
#[derive(Clone, Default)]
pub(crate) struct Service(Vec<(String, f64)>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    NewCaller,
    SlowerLeaf,
    SlowerHelper,
    LostCache,
    MoreCalls,
    TwoCauses,
}

impl Shape {
    pub(crate) const ALL: [Self; 6] = [
        Self::NewCaller,
        Self::SlowerLeaf,
        Self::SlowerHelper,
        Self::LostCache,
        Self::MoreCalls,
        Self::TwoCauses,
    ];

    /// In the order of their names.
    pub(crate) fn causes(self) -> &'static [&'static str] {
        match self {
            Self::NewCaller => &["shop.Orders.row"],
            Self::SlowerLeaf => &["shop.Search.rank"],
            Self::SlowerHelper => &["shop.Text.escape"],
            Self::LostCache => &["org.hibernate.Compiler.compile"],
            Self::MoreCalls => &["shop.Cart.price"],
            Self::TwoCauses => &["shop.Orders.row", "shop.Search.rank"],
        }
    }
}

impl Service {
    pub(crate) fn unchanged() -> Self {
        let mut service = Self::default();
        service.spread(&format!("{SERVER};org.apache.Http.parse"), "org.apache.Http", 12, 11.0);
        for page in PAGES {
            let page = format!("{SERVER};shop.{page}");
            service.add(&page, 1.0);
            service.add(&format!("{page};shop.Auth.check;shop.Text.escape"), 0.5);
            service.add(&format!("{page};shop.View.render;shop.Text.escape"), 1.0);
            service.spread(&format!("{page};shop.View.render"), "shop.View", 6, 3.5);
            service.query(&page, 9.0);
        }
        service.add(&format!("{SERVER};shop.Search.run;shop.Search.rank"), 5.0);
        service.query(&format!("{SERVER};shop.Cart.show;shop.Cart.price"), 8.0);
        service.add(&format!("{SERVER};shop.Cart.show;shop.Cart.price"), 1.0);
        service
    }

    /// Each cause adds `rise` percent to the whole.
    pub(crate) fn regressed(shape: Shape, rise: f64) -> Self {
        let mut service = Self::unchanged();
        match shape {
            Shape::NewCaller => {
                service.query(&format!("{SERVER};shop.Orders.list;shop.Orders.row"), rise);
            }
            Shape::SlowerLeaf | Shape::SlowerHelper | Shape::MoreCalls => {
                service.raise(shape.causes()[0], rise);
            }
            Shape::LostCache => {
                for page in PAGES {
                    let query = format!("{SERVER};shop.{page};org.hibernate.Session.query");
                    let compile = format!("{query};org.hibernate.Compiler.compile");
                    service.spread(&compile, "org.hibernate.Compiler", 25, rise / 5.0);
                }
            }
            Shape::TwoCauses => {
                service = Self::regressed(Shape::NewCaller, rise);
                service.raise("shop.Search.rank", rise);
            }
        }
        service
    }

    pub(crate) fn add(&mut self, stack: &str, weight: f64) {
        self.0.push((stack.to_owned(), weight));
    }

    pub(crate) fn raise(&mut self, function: &str, rise: f64) {
        let holds = |stack: &str| stack.split(';').any(|name| name == function);
        let whole: f64 = self.0.iter().filter(|it| holds(&it.0)).map(|it| it.1).sum();
        self.0.iter_mut().filter(|it| holds(&it.0)).for_each(|it| it.1 *= 1.0 + rise / whole);
    }

    pub(crate) fn query(&mut self, caller: &str, weight: f64) {
        for (step, leaves, part) in [("Plan", 8, 0.2), ("Execute", 20, 0.5), ("Load", 12, 0.3)] {
            let class = format!("org.hibernate.{step}");
            let stack = format!("{caller};org.hibernate.Session.query;{class}.run");
            self.spread(&stack, &class, leaves, part * weight);
        }
    }

    /// Callees whose costs follow Zipf's law.
    fn spread(&mut self, caller: &str, class: &str, leaves: u32, weight: f64) {
        let harmonic: f64 = (1..=leaves).map(|rank| 1.0 / f64::from(rank)).sum();
        for rank in 1..=leaves {
            self.add(&format!("{caller};{class}.step{rank}"), weight / harmonic / f64::from(rank));
        }
    }

    /// Windows in which a weight of 100 makes `samples`. Load differs by 5% between them.
    pub(crate) fn windows(&self, random: &mut Rng, count: usize, samples: f64) -> Vec<Profile> {
        let duration = Duration::from_secs(WINDOW_SECONDS);
        let window = |_| {
            let meta = Meta { duration, extent: Extent::Interval, ..Meta::default() };
            let mut profile = Profile::new(meta, SampleType::CPU);
            let load = (0.05 * normal(random)).exp();
            for (stack, weight) in &self.0 {
                let count = poisson(random, load * samples * weight / 100.0);
                if count > 0 {
                    let frames = stack.split(';');
                    let frames: Vec<_> =
                        frames.map(|it| profile.intern_stand_in(it, FunctionKind::Named)).collect();
                    let stack = profile.intern_stack(frames);
                    let value = (count as f64 * PERIOD) as u64;
                    let labels = profile.intern_labels([("unit", "shop.service")]);
                    profile.add(stack, labels, Cost { count, value });
                }
            }
            profile
        };
        (0..count).map(window).collect()
    }

    pub(crate) fn side(&self, random: &mut Rng, windows: usize, samples: f64) -> Side {
        Side {
            profiles: self.windows(random, windows, samples),
            are_blocks: true,
            ..Side::default()
        }
    }
}
