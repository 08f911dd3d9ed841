//! The same echo as `benches::Echo`, in each peer's own types. The host lends an argument, and owns the result.

pub mod with_abi_stable {
    use abi_stable::library::RootModule;
    use abi_stable::prefix_type::PrefixTypeTrait;
    use abi_stable::sabi_types::VersionStrings;
    use abi_stable::std_types::{RSlice, RString, RVec};
    use abi_stable::{StableAbi, export_root_module, sabi_extern_fn};

    #[repr(C)]
    #[derive(Clone, StableAbi)]
    pub struct Record {
        pub id: u64,
        pub name: RString,
        pub tags: RVec<RString>,
    }

    #[repr(C)]
    #[derive(Clone, Copy, Default, StableAbi)]
    pub struct Point {
        x: i64,
        y: i64,
        visible: bool,
    }

    #[repr(C)]
    #[derive(StableAbi)]
    #[sabi(kind(Prefix(prefix_ref = EchoRef)))]
    pub struct Echo {
        pub record: extern "C" fn(&Record) -> Record,
        pub point: extern "C" fn(Point) -> Point,
        #[sabi(last_prefix_field)]
        pub bytes: extern "C" fn(RSlice<'_, u8>) -> RVec<u8>,
    }

    impl RootModule for EchoRef {
        abi_stable::declare_root_module_statics! {EchoRef}
        const BASE_NAME: &'static str = "native_peers";
        const NAME: &'static str = "native_peers";
        const VERSION_STRINGS: VersionStrings = VersionStrings::new("1.0.0");
    }

    #[export_root_module]
    fn echo() -> EchoRef {
        Echo { record, point, bytes }.leak_into_prefix()
    }

    #[sabi_extern_fn]
    fn record(record: &Record) -> Record {
        record.clone()
    }

    #[sabi_extern_fn]
    fn point(point: Point) -> Point {
        point
    }

    #[sabi_extern_fn]
    fn bytes(bytes: RSlice<'_, u8>) -> RVec<u8> {
        bytes.as_slice().to_vec().into()
    }
}

pub mod with_stabby {
    use stabby::slice::Slice;
    use stabby::string::String;
    use stabby::vec::Vec;

    #[stabby::stabby]
    #[derive(Clone)]
    pub struct Record {
        pub id: u64,
        pub name: String,
        pub tags: Vec<String>,
    }

    #[stabby::stabby]
    #[derive(Clone, Copy, Default)]
    pub struct Point {
        x: i64,
        y: i64,
        visible: bool,
    }

    #[stabby::export]
    extern "C" fn stabby_record(record: &'static Record) -> Record {
        record.clone()
    }

    #[stabby::export]
    extern "C" fn stabby_point(point: Point) -> Point {
        point
    }

    #[stabby::export]
    extern "C" fn stabby_bytes(bytes: Slice<'static, u8>) -> Vec<u8> {
        bytes.as_slice().into()
    }
}
