//! The types of `Any`s in JSON or text input, which must be known to make their bytes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::fault::Cause;
use super::types::Types;
use super::types_builder::{Builder, FormerFields};
use crate::compile::Mapping;
use crate::error::Result;
use crate::proto::{Linked, TypeId};
use crate::text::is_identifier;

/// Each search may read every proto, so input that names ever new types must not go on causing them.
const MOST_FAILED_SEARCHES: usize = 256;

type Search = Box<dyn Fn(&str) -> Result<(Linked, TypeId)> + Send + Sync>;

/// By default it finds nothing, as for an encoder that has no files.
#[derive(Default)]
pub(crate) struct PayloadTypes {
    search: Option<Search>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    found: HashMap<String, Arc<Types>>,
    /// For each name that was not found, why.
    failed: HashMap<String, String>,
}

impl PayloadTypes {
    pub fn found_by(
        search: impl Fn(&str) -> Result<(Linked, TypeId)> + Send + Sync + 'static,
    ) -> Self {
        Self { search: Some(Box::new(search)), known: Mutex::default() }
    }

    /// Types whose first message has this name.
    pub(super) fn find(&self, name: &str) -> Result<Arc<Types>, Cause> {
        const MOST_SHOWN: usize = 200;
        self.look_up(name).map_err(|reason| Cause::UnknownPayloadType {
            name: name.chars().take(MOST_SHOWN).collect(),
            reason,
        })
    }

    fn look_up(&self, name: &str) -> Result<Arc<Types>, String> {
        let Some(search) = &self.search else {
            return Err("this encoder knows only its table's types".to_owned());
        };
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(types) = known.found.get(name) {
            return Ok(types.clone());
        }
        if let Some(reason) = known.failed.get(name) {
            return Err(reason.clone());
        }
        if !name.split('.').all(is_identifier) {
            return Err("that is no message's name".to_owned());
        }
        if known.failed.len() >= MOST_FAILED_SEARCHES {
            return Err(format!(
                "the search has stopped at its limit of {MOST_FAILED_SEARCHES} missing types"
            ));
        }
        match search(name) {
            Ok((linked, id)) => {
                let (mapping, former) = (Mapping::default(), FormerFields::default());
                let types = Arc::new(
                    Builder::new(&mapping, &former).add(&linked, &[id]).finish(&BTreeMap::new()),
                );
                known.found.insert(name.to_owned(), types.clone());
                Ok(types)
            }
            Err(error) => {
                known.failed.insert(name.to_owned(), error.message());
                Err(error.message())
            }
        }
    }
}
