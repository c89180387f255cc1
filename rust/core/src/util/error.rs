//! Kernel errors and argument checks.

/// The reason that a kernel failed. The messages are written for the end user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("this request needs a block of {}, which the process cannot allocate", format_size(*.bytes))]
    OutOfMemory { bytes: f64 },
    #[error("the process has reached its memory limit")]
    MemoryExhausted,
    #[error("cancelled")]
    Cancelled,
}

fn format_size(bytes: f64) -> String {
    match bytes {
        1e9.. => format!("{:.1} GB", bytes / 1e9),
        1e6.. => format!("{:.1} MB", bytes / 1e6),
        _ => format!("{bytes} bytes"),
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)).into());
        }
    };
}

/// Checks that all `indices` are below `count`. `name` says what they index, for the message.
pub(crate) fn check_indices(name: &str, indices: &[u32], count: usize) -> Result<()> {
    if let Some(max) = indices.iter().copied().max() {
        require!((max as usize) < count, "{name} {max} is out of range 0..{count}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn out_of_memory_message_scales_its_unit() {
        for (bytes, size) in [(512.0, "512 bytes"), (3.2e7, "32.0 MB"), (1.5e9, "1.5 GB")] {
            assert!(Error::OutOfMemory { bytes }.to_string().contains(&format!("of {size},")));
        }
    }
}
