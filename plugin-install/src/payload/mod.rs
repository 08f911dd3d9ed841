//! From a download to the files of a package, and back. Nothing here writes outside the folder that it is given.

mod archive;
mod arrange;
mod compression;
mod fetch;
mod pack;
mod sparse;
mod tree;

pub(crate) use self::archive::{Unpacked, copy_folder, unpack};
pub(crate) use self::arrange::arrange;
pub(crate) use self::compression::{
    Decompressor, Format, without_archive_ending, without_compression_ending,
};
pub(crate) use self::fetch::{Fetcher, is_local, is_web_page};
pub(crate) use self::pack::pack;
pub(crate) use self::tree::find_bin;
