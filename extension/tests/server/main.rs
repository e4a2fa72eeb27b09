//! The extension inside a real server. `ci/extension-tests` installs it, and runs these.

mod agreement;
mod batch;
mod effects;
mod generate;
mod guest;
mod lifecycle;
mod loading;
mod locks;
mod parallel;
mod plans;
mod reports;
mod session;
mod sweep;
mod upgrade;
mod verify;
