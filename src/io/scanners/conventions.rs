//! Finds the Data Exchange or NXtomo scan in an HDF5 file.

use super::found::Found;
use crate::Result;
use crate::io::containers::hdf5::Node;
use crate::settings::ScanOptions;

#[derive(Clone, Copy, PartialEq)]
enum Convention {
    Exchange,
    Nexus,
}

fn convention(name: &str, group: &Node) -> Option<Convention> {
    let has = |path| !matches!(group.get(path), Ok(None));
    let definition = group.any(&["definition"]).and_then(|node| node.text());
    if definition.is_some_and(|text| text.eq_ignore_ascii_case("NXtomo"))
        || has("instrument/detector/image_key")
    {
        Some(Convention::Nexus)
    } else {
        (name.starts_with("/exchange") && name.matches('/').count() == 1 && has("data"))
            .then_some(Convention::Exchange)
    }
}

impl Found {
    /// Fills what the options left open from a file's tree.
    pub(in crate::io) fn explore(&mut self, root: &Node, options: &ScanOptions) -> Result<()> {
        let recognise =
            |(name, node): (String, Node)| Some((convention(&name, &node)?, name, node));
        let own = root.to_string().rsplit("::").next().unwrap_or_default().to_owned();
        let mut entries = Vec::from_iter(recognise((own, root.clone())));
        if entries.is_empty() {
            entries.extend(root.walk(2).into_iter().filter_map(recognise));
        }
        let mut seen = std::collections::HashSet::new();
        entries.retain(|entry| seen.insert(entry.2.to_string()));
        let names = entries
            .iter()
            .map(|entry| entry.1.trim_start_matches('/'))
            .collect::<Vec<_>>()
            .join(", ");
        if let Some(wanted) = &options.entry {
            let wanted = format!("/{}", wanted.trim_matches('/'));
            let exact = entries.iter().any(|entry| entry.1 == wanted);
            entries.retain(|entry| {
                entry.1 == wanted || (!exact && entry.1.starts_with(&format!("{wanted}/")))
            });
            if entries.is_empty() {
                return Err(root.error(format!(
                    "it has no scan named {}; its scans are: {names}",
                    &wanted[1..]
                )));
            }
        }
        // Projections named elsewhere in the file are not this entry's.
        if let Some(data) =
            options.data.as_ref().filter(|data| root.get(data).is_ok_and(|node| node.is_some()))
        {
            entries.retain(|entry| {
                format!("/{}", data.trim_start_matches('/')).starts_with(&format!("{}/", entry.1))
            });
        }
        match &entries[..] {
            [] => {
                if self.data.is_none() && !self.take_numbered(root)? {
                    self.unknown = Some(root.clone());
                }
                Ok(())
            }
            [(Convention::Exchange, _, entry)] => self.read_exchange(entry, options),
            [(Convention::Nexus, _, entry)] => self.read_nexus(entry),
            _ => {
                Err(root.error(format!("it holds several scans; choose one with `entry`: {names}")))
            }
        }
    }
}
