//! As `leak.c`, through Rust's allocator.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const ENTRIES: u64 = 20_000;
static LEAKED: AtomicU64 = AtomicU64::new(0);
static READY: AtomicU64 = AtomicU64::new(0);
static SERVED: AtomicU64 = AtomicU64::new(0);

struct Lots(u64);

impl Lots {
    fn draw(&mut self, below: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % below
    }

    #[inline(always)]
    fn filled(&mut self, size: u64) -> Vec<u64> {
        black_box(vec![1 + self.draw(1 << 30); size as usize / 8])
    }
}

#[inline(never)]
fn remember_session(lots: &mut Lots, size: u64) {
    std::mem::forget(lots.filled(size));
    LEAKED.fetch_add(size, Relaxed);
}

#[inline(never)]
fn cache_result(lots: &mut Lots, cache: &mut HashMap<u64, Vec<u64>>) {
    let size = 400 + lots.draw(400);
    cache.insert(lots.draw(ENTRIES), lots.filled(size));
}

#[inline(never)]
fn parse_request(lots: &mut Lots, rounds: u64) -> Vec<String> {
    let field =
        |_| format!("{:x}", (0..rounds).fold(lots.draw(1 << 30), |sum, it| black_box(sum ^ it)));
    (0..120).map(field).collect()
}

fn main() {
    let numbers: Vec<u64> = std::env::args().skip(1).map(|it| it.parse().unwrap()).collect();
    let [size, between_leaks, rounds, threads] = numbers[..] else { panic!("four numbers") };
    for thread in 1..=threads {
        std::thread::spawn(move || {
            let (mut lots, mut cache) = (Lots(thread), HashMap::new());
            (0..20 * ENTRIES).for_each(|_| cache_result(&mut lots, &mut cache));
            READY.fetch_add(1, Relaxed);
            loop {
                black_box(parse_request(&mut lots, rounds));
                cache_result(&mut lots, &mut cache);
                if between_leaks > 0 && lots.draw(between_leaks) == 0 {
                    remember_session(&mut lots, size);
                }
                SERVED.fetch_add(1, Relaxed);
            }
        });
    }
    while READY.load(Relaxed) < threads {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    println!("up");
    for _ in std::io::stdin().lines() {
        println!("{} {} 0 0 0", LEAKED.load(Relaxed), SERVED.load(Relaxed));
    }
}
