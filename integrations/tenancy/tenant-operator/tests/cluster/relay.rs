//! A loopback relay to the API server that can be cut, as a network is: in silence.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

#[derive(Default)]
struct Line {
    is_cut: Mutex<bool>,
    mended: Condvar,
}

pub struct Relay {
    pub port: u16,
    line: Arc<Line>,
}

impl Relay {
    pub fn to(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), line: Arc::default() };
        let line = Arc::clone(&relay.line);
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(("127.0.0.1", server)) else { continue };
                for (from, to) in
                    [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
                {
                    let line = Arc::clone(&line);
                    thread::spawn(move || pump(from, to, &line));
                }
            }
        });
        relay
    }

    /// Holds back all bytes until [`mend`](Self::mend).
    pub fn cut(&self) {
        *self.line.is_cut.lock().unwrap() = true;
    }

    pub fn mend(&self) {
        *self.line.is_cut.lock().unwrap() = false;
        self.line.mended.notify_all();
    }
}

fn pump(mut from: TcpStream, mut to: TcpStream, line: &Line) {
    let mut buffer = [0; 16 << 10];
    let _ = to.set_nodelay(true);
    loop {
        let count = from.read(&mut buffer).unwrap_or(0);
        drop(line.mended.wait_while(line.is_cut.lock().unwrap(), |is_cut| *is_cut));
        if count == 0 || to.write_all(&buffer[..count]).is_err() {
            let _ = to.shutdown(Shutdown::Both);
            return;
        }
    }
}
