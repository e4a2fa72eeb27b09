//! The program, as its users run it. The tests in `server` need PostgreSQL.

mod archives;
mod byte_order;
mod fixture;
mod interface;
mod paths;
mod program;
mod server;
mod switch;
mod verify;
