//! The program, as its users run it. The tests in `server` need PostgreSQL.

mod archive_formats;
mod archives;
mod audit;
mod byte_order;
mod equality;
mod fixture;
mod interface;
mod manifests;
mod output;
mod paths;
mod program;
mod repositories;
mod samples;
mod server;
mod storage;
mod switch;
mod tars;
mod verify;
