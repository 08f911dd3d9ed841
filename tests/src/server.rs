use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// What a [`Server`] does with one request.
#[derive(Clone, Debug)]
pub enum Answer {
    /// Sends these bytes.
    Body(Vec<u8>),
    /// Sends them once this many requests are waiting.
    Together(usize, Vec<u8>),
    /// Sends them after this long.
    Late(Duration, Vec<u8>),
    /// Sends this status.
    Status(u16),
    /// Sends this status with this header line.
    Header(u16, String),
    /// Sends these bytes with this header line.
    BodyWith(String, Vec<u8>),
    /// Sends these bytes to a request with this `Authorization`, and 401 to any other.
    Private(String, Vec<u8>),
    /// Redirects to this path.
    Redirect(String),
    /// Promises this many bytes, sends a few, and hangs up.
    CutOff(u64),
    /// Sends these bytes as they are, then nothing.
    Stall(&'static str),
    /// Sends a header without end, a byte at a time.
    Trickle,
}

#[derive(Debug, Default)]
struct State {
    answers: HashMap<String, Vec<Answer>>,
    requests: Vec<String>,
    headers: Vec<String>,
}

/// A web server on loopback. As a proxy, it answers the requests itself.
#[derive(Debug)]
pub struct Server {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Server {
    /// Starts one, which runs until the tests end.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::clone(&server.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || respond(&stream, &state));
            }
        });
        server
    }

    /// Gives `path` these answers in turn, and the last for ever. Returns its URL.
    pub fn serve(&self, path: &str, answers: impl Into<Vec<Answer>>) -> String {
        self.state.lock().unwrap().answers.insert(path.into(), answers.into());
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Each value that the requests so far had for this header.
    pub fn header(&self, name: &str) -> Vec<String> {
        let state = self.state.lock().unwrap();
        state.headers.iter().filter_map(|line| value_of(line, name)).map(Into::into).collect()
    }

    /// The method and target of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}

fn value_of<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split_once(": ").filter(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

fn respond(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    // Closing with a body unread would reset the connection.
    let length = head.iter().find_map(|line| value_of(line, "content-length")?.parse().ok());
    io::copy(&mut reader.take(length.unwrap_or(0)), &mut io::sink())?;
    let Some((request, _)) = head.first().and_then(|line| line.rsplit_once(' ')) else {
        return Ok(());
    };
    let mut known = state.lock().unwrap();
    known.requests.push(request.into());
    known.headers.extend(head.iter().cloned());
    let answer = match known.answers.get_mut(request.trim_start_matches("GET ")) {
        Some(answers) if answers.len() > 1 => answers.remove(0),
        Some(answers) => answers[0].clone(),
        None => Answer::Status(404),
    };
    drop(known);
    let mut send = |status: u16, header: &str, length: u64, body: &[u8]| {
        write!(
            stream,
            "HTTP/1.1 {status} X\r\n{header}Connection: close\r\nContent-Length: {length}\r\n\r\n"
        )?;
        stream.write_all(body)
    };
    match answer {
        Answer::Body(body) => send(200, "", body.len() as u64, &body),
        Answer::Together(count, body) => {
            crate::eventually("the other requests come", || {
                state.lock().unwrap().requests.len() >= count
            });
            send(200, "", body.len() as u64, &body)
        }
        Answer::Late(delay, body) => {
            thread::sleep(delay);
            send(200, "", body.len() as u64, &body)
        }
        Answer::Status(status) => send(status, "", 0, b""),
        Answer::Header(status, line) => send(status, &format!("{line}\r\n"), 0, b""),
        Answer::BodyWith(line, body) => send(200, &format!("{line}\r\n"), body.len() as u64, &body),
        Answer::Private(wanted, body) => {
            match head.iter().any(|line| value_of(line, "authorization") == Some(&wanted)) {
                true => send(200, "", body.len() as u64, &body),
                false => send(401, "WWW-Authenticate: Basic\r\n", 0, b""),
            }
        }
        Answer::Trickle => {
            stream.write_all(b"HTTP/1.1 200 OK\r\nSlow: ")?;
            loop {
                stream.write_all(b"x")?;
                thread::sleep(Duration::from_millis(100));
            }
        }
        Answer::Redirect(path) => send(302, &format!("Location: {path}\r\n"), 0, b""),
        Answer::CutOff(length) => send(200, "", length, b"a few"),
        Answer::Stall(start) => {
            stream.write_all(start.as_bytes()).map(|()| thread::sleep(Duration::from_secs(30)))
        }
    }
}
