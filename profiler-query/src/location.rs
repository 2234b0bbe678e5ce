//! Which store a question is about.

use std::path::PathBuf;

use profiler_remote::Address;
use profiler_store::Store;

use crate::error::Result;

/// A folder or a server's URL. Without either, the service's store and the user's own.
///
/// It is not looked at until a source needs it, so files can be read whatever it holds.
#[derive(Clone, Default)]
pub struct StoreLocation(pub Option<PathBuf>);

impl StoreLocation {
    pub fn open(&self) -> Result<Store> {
        if let Some(address) = self.server()? {
            return Ok(profiler_remote::connect(address)?);
        }
        match &self.0 {
            Some(dir) => Ok(Store::open(dir)?),
            None => Ok(Store::open_default()),
        }
    }

    /// The server's address, if the store is on one.
    pub fn server(&self) -> Result<Option<Address>> {
        let url = self.0.as_ref().filter(|store| Address::is_url(store));
        Ok(url.map(|url| url.to_string_lossy().parse()).transpose()?)
    }
}
