//! Reads the tables that `cargo xtask runtime-offsets` writes: a row for each name, and a column
//! for each version.

pub(crate) struct Column {
    table: &'static str,
    number: usize,
}

impl Column {
    /// None for a version that the table lacks.
    pub(crate) fn find(table: &'static str, [major, minor, _]: [u32; 3]) -> Option<Self> {
        let version = format!("{major}.{minor}");
        Some(Self { table, number: row(table, "version")?.position(|it| it == version)? })
    }

    pub(crate) fn get(&self, name: &str) -> Option<u64> {
        row(self.table, name)?.nth(self.number)?.parse().ok()
    }

    #[cfg(test)]
    pub(crate) fn versions(table: &'static str) -> Vec<[u32; 3]> {
        let version = |it: &str| super::text::version_in(format!("{it}.0").as_bytes()).unwrap();
        row(table, "version").unwrap().map(version).collect()
    }
}

fn row(table: &'static str, name: &str) -> Option<impl Iterator<Item = &'static str> + use<>> {
    let mut rows = table.lines().map(str::split_whitespace);
    rows.find_map(|mut cells| (cells.next() == Some(name)).then_some(cells))
}

/// Declares `Offsets` with these rows of the `offsets.txt` beside the caller's file.
macro_rules! offsets {
    ($($name:ident)*) => {
        pub(super) const TABLE: &str = include_str!("offsets.txt");

        pub(super) struct Offsets {
            $(pub(super) $name: u64,)*
        }

        impl Offsets {
            fn of(version: [u32; 3]) -> Option<Self> {
                let column = Column::find(TABLE, version)?;
                Some(Self { $($name: column.get(stringify!($name))?,)* })
            }
        }
    };
}
pub(crate) use offsets;
