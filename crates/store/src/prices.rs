//! The price list in the state folder.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use log::warn;
use tempfile::NamedTempFile;
use toolspan_core::prices::{Price, PriceList, Prices};
use toolspan_core::text::clip;

use crate::files::create_private_folder;
use crate::folder::Store;

/// The largest price list that is read. The published one has about 1 MiB.
pub const MAX_LIST_BYTES: usize = 16 << 20;
/// The reason why a list is refused may quote the list.
const MAX_REASON_BYTES: usize = 512;

/// The user's prices and the stored list. The file is not read until a list price is needed.
pub fn prices(own: Vec<Price>, store: Option<Store>) -> Prices {
    Prices::new(own, move || {
        let path = store.map(|store| store.price_list()).filter(|path| path.exists())?;
        let list = read(&path).and_then(|bytes| parse(&bytes));
        list.inspect_err(|error| {
            warn!("ignoring {}: {error:#}; run `toolspan prices update`", path.display());
        })
        .ok()
    })
}

/// Reads no more of a file than it takes to see that it is too large.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_LIST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces the stored list with `bytes`, if they are a price list. On an error, nothing changes.
pub fn replace(store: &Store, bytes: &[u8]) -> Result<PriceList> {
    let list = parse(bytes)?;
    write(store, bytes)
        .with_context(|| format!("cannot write {}", store.price_list().display()))?;
    Ok(list)
}

/// A byte-order mark decides the encoding, which is otherwise UTF-8.
fn parse(bytes: &[u8]) -> Result<PriceList> {
    ensure!(bytes.len() <= MAX_LIST_BYTES, "it is larger than {} MiB", MAX_LIST_BYTES >> 20);
    PriceList::parse(&encoding_rs::UTF_8.decode(bytes).0).map_err(|reason| {
        anyhow!("it is not a genai-prices list: {}", clip(&reason, MAX_REASON_BYTES))
    })
}

/// Other processes see the whole earlier file or the whole new one, even after a crash.
fn write(store: &Store, bytes: &[u8]) -> io::Result<()> {
    create_private_folder(&store.0)?;
    let mut file = NamedTempFile::new_in(&store.0)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(store.price_list())?;
    Ok(())
}
