//! Finds the field that a user has named, or says why there is none.

use super::field::Field;

/// A name with more mistakes than this gets no suggestion.
const MAX_TYPOS: usize = 3;
const MAX_SHOWN_CHARACTERS: usize = 100;

/// Each has the name as the user wrote it, control characters and all.
#[derive(Debug, thiserror::Error)]
pub enum FieldError {
    #[error("\"{0}\" is a field of nvidia-smi that vramark does not read; leave it out, or ask nvidia-smi for it")]
    Unread(String),
    #[error("\"{0}\" is not a valid field to query; did you mean \"{1}\"?")]
    Misspelt(String, &'static str),
    #[error(
        "\"{0}\" is not a valid field to query; `vramark --help-query-gpu` and `--help-query-compute-apps` list them"
    )]
    Unknown(String),
}

/// Looks a field up by its name or an alias.
pub fn find(fields: &'static [Field], name: &str) -> Result<&'static Field, FieldError> {
    let name = name.trim();
    if let Some(field) = fields.iter().find(|field| field.names().any(|known| known.eq_ignore_ascii_case(name))) {
        return Ok(field);
    }
    let shown: String = name.chars().take(MAX_SHOWN_CHARACTERS).collect();
    if is_unread(name) {
        return Err(FieldError::Unread(shown));
    }
    let typos = |known: &str| {
        let typos = strsim::damerau_levenshtein(known, &shown.to_lowercase());
        let names_its_family = known.split('.').next() == Some(name);
        if names_its_family { typos.min(MAX_TYPOS) } else { typos }
    };
    match fields.iter().flat_map(Field::names).min_by_key(|known| typos(known)) {
        Some(nearest) if typos(nearest) <= MAX_TYPOS.min(name.len() / 2) => Err(FieldError::Misspelt(shown, nearest)),
        _ => Err(FieldError::Unknown(shown)),
    }
}

/// Whether nvidia-smi has a field, or a family of fields, of this name that vramark lacks.
fn is_unread(name: &str) -> bool {
    const FAMILIES: &str = "vgpu_driver_capability. vgpu_device_capability. clocks_event_reasons_counters. \
        dramEncryption. retired_pages. remapped_rows. module. gpu.base. power_smoothing. protected_memory. fabric. \
        platform. bbx.";
    const SINGLES: &str = "kmd_version pcie.link.gen.hostmax addressing_mode inforom.checksum_validation \
        gpu_recovery_action edpp_multiplier c2c.mode hostname reset_status.reset_required \
        reset_status.drain_and_reset_recommended";
    const ECC_PLACES: &str = "device_memory dram register_file l1_cache l2_cache texture_memory cbu sram";
    let ecc_place = name.strip_prefix("ecc.errors.").and_then(|rest| rest.split('.').nth(2));
    FAMILIES.split(' ').any(|family| name.starts_with(family))
        || SINGLES.split(' ').any(|single| single == name)
        || ECC_PLACES.split(' ').any(|place| ecc_place == Some(place))
}
