//! Signals. The handlers are installed by the call, not the first poll, so none is missed.

pub use platform::{on_hangup, stop};

#[cfg(unix)]
mod platform {
    use std::io;

    use tokio::signal::unix::{SignalKind, signal};

    /// Resolves on SIGTERM or Ctrl-C.
    pub fn stop() -> io::Result<impl Future<Output = ()>> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        Ok(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        })
    }

    pub fn on_hangup(mut action: impl FnMut() + Send + 'static) -> io::Result<()> {
        let mut hangup = signal(SignalKind::hangup())?;
        tokio::spawn(async move {
            while hangup.recv().await.is_some() {
                action();
            }
        });
        Ok(())
    }
}

#[cfg(not(unix))]
mod platform {
    use std::io;

    pub fn stop() -> io::Result<impl Future<Output = ()>> {
        let mut interrupt = tokio::signal::windows::ctrl_c()?;
        Ok(async move {
            interrupt.recv().await;
        })
    }

    pub fn on_hangup(_: impl FnMut() + Send + 'static) -> io::Result<()> {
        Ok(())
    }
}
