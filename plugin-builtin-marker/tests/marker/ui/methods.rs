use plugin_core::Result;

#[plugin_core::interface(kind = "K", version = "1.0.0")]
trait Store {
    fn mutable(&mut self) -> Result<()>;
    fn no_receiver() -> Result<()>;
    fn generic<T>(&self, value: T) -> Result<()>;
    fn later(&self) -> impl Future<Output = Result<()>>;
    fn items(&self) -> Result<Box<dyn Iterator<Item = u8>>>;
    fn borrowed(&self) -> Result<&str>;
    fn infallible(&self) -> String;
    fn out(&self, buffer: &mut Vec<u8>) -> Result<()>;
    fn callback(&self, each: &dyn Fn()) -> Result<()>;
    fn unnamed(&self, _: u8) -> Result<()>;
}

fn main() {}
