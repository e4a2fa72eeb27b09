//! The extension inside a real server. `ci/extension-tests` installs it, and runs these.

mod agreement;
mod generate;
mod guest;
mod lifecycle;
mod plans;
mod session;
mod verify;
