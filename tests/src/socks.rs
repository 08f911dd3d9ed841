use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// A SOCKS5 proxy on loopback. Whatever host it is asked for, it connects to that port of loopback.
#[derive(Debug)]
pub struct Socks {
    port: u16,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Socks {
    /// Starts one, which runs until the tests end.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let socks = Self { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
        let seen = Arc::clone(&socks.seen);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let seen = Arc::clone(&seen);
                thread::spawn(move || relay(&client, &seen));
            }
        });
        socks
    }

    /// Its `HOST:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Each connection so far, as `[USER:PASSWORD@]HOST`.
    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }
}

fn bytes(mut from: &TcpStream, count: u8) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count.into()];
    from.read_exact(&mut bytes).map(|()| bytes)
}

/// Text that has its length before it.
fn counted(from: &TcpStream) -> io::Result<String> {
    Ok(String::from_utf8(bytes(from, bytes(from, 1)?[0])?).unwrap())
}

fn relay(mut client: &TcpStream, seen: &Mutex<Vec<String>>) -> io::Result<()> {
    let has_password = bytes(client, bytes(client, 2)?[1])?.contains(&2);
    client.write_all(&[5, if has_password { 2 } else { 0 }])?;
    let mut login = String::new();
    if has_password {
        bytes(client, 1)?;
        login = format!("{}:{}@", counted(client)?, counted(client)?);
        client.write_all(&[1, 0])?;
    }
    let host = match bytes(client, 4)?[3] {
        1 => Ipv4Addr::from(<[u8; 4]>::try_from(bytes(client, 4)?).unwrap()).to_string(),
        _ => counted(client)?,
    };
    let port = u16::from_be_bytes(bytes(client, 2)?.try_into().unwrap());
    seen.lock().unwrap().push(login + &host);
    let server = &TcpStream::connect(("127.0.0.1", port))?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    thread::scope(|scope| {
        for (mut from, mut to) in [(client, server), (server, client)] {
            scope.spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
        }
    });
    Ok(())
}
