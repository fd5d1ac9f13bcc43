//! SQLite's data folder: who may read it, the room left on its disk, and giving space back.
//!
//! A delete must write before it frees. So a file of ballast is kept, which on a full disk is
//! dropped for that write and taken again at once, before whatever filled the disk can have it.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use sqlx::Row;

use super::Store;
use crate::error::{Error, Kind, Result};

const DATABASE: &str = "widelane.db";
const LOG: &str = "widelane.db-wal";
const BALLAST: &str = "ballast";
/// It grows with the database, up to what folds in the log between two checkpoints and then a delete.
const BALLAST_BYTES: (u64, u64) = (1 << 20, 32 << 20);
/// It takes no more than one part in so many of a small disk.
const BALLAST_SHARE: u64 = 8;
/// With less room than this, the disk is full.
const LEAST_ROOM: u64 = 512 << 10;
/// Free pages go back in steps, which lets other writers in and keeps the log short.
const RETURN_PAGES: &str = "PRAGMA incremental_vacuum(64); PRAGMA wal_checkpoint(PASSIVE);";
/// A long reader, such as a backup, must not hold writers up, so this waits only briefly for it.
const EMPTY_LOG: &str = "PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE);";
pub(super) const PATIENCE: &str = "PRAGMA busy_timeout = 10000;";

pub(super) struct Disk {
    folder: PathBuf,
    /// Shows other processes that this one is using the folder.
    pub presence: File,
    /// Whether the database or its log may still hold something that was deleted.
    has_remains: AtomicBool,
    /// How many are using the ballast's room.
    borrowers: AtomicUsize,
}

/// Room for a small write, until it is dropped.
pub(super) struct Room<'a>(Option<&'a Disk>);

impl Drop for Room<'_> {
    fn drop(&mut self) {
        if let Some(disk) = self.0.filter(|disk| disk.borrowers.fetch_sub(1, Relaxed) == 1) {
            disk.take_ballast(0);
        }
    }
}

pub(super) fn full() -> Error {
    let message = "the database's disk is full, and nothing was changed; delete models or versions, or free some space, and retry";
    Error::new(Kind::Unavailable, "storage_full", message)
}

/// Creates the file for its owner alone, if it is not there.
fn open_privately(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

impl Disk {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        // SQLite gives its other files the permissions of this one.
        open_privately(&folder.join(DATABASE))?;
        let disk = Self {
            presence: open_privately(&folder.join("lock"))?,
            folder: folder.into(),
            has_remains: true.into(),
            borrowers: 0.into(),
        };
        disk.drop_ballast_if_full();
        Ok(disk)
    }

    pub fn database(&self) -> PathBuf {
        self.folder.join(DATABASE)
    }

    fn len(&self, name: &str) -> u64 {
        self.folder.join(name).metadata().map_or(0, |metadata| metadata.len())
    }

    /// The bytes that can still be stored, once the log has been folded in.
    fn room(&self) -> u64 {
        let limits = Limits::of(&self.folder);
        limits
            .free
            .min(limits.file.saturating_sub(self.len(DATABASE)))
            .saturating_sub(self.len(LOG).min(BALLAST_BYTES.1))
    }

    /// The ballast that it should have once so many more bytes are stored.
    fn ballast(&self, limits: &Limits, coming: u64) -> u64 {
        let stored = self.len(DATABASE) + self.len(LOG) + coming;
        let most = BALLAST_BYTES.1.min(limits.total.min(limits.file) / BALLAST_SHARE);
        (BALLAST_BYTES.0 + stored).next_power_of_two().min(most)
    }

    /// Whether it is nearly full.
    fn drop_ballast_if_full(&self) -> bool {
        let limits = Limits::of(&self.folder);
        let is_full = limits.free < self.ballast(&limits, 0);
        if is_full {
            _ = std::fs::remove_file(self.folder.join(BALLAST));
        }
        is_full || self.room() < LEAST_ROOM
    }

    /// As much of it as there is room for.
    fn take_ballast(&self, coming: u64) {
        let (limits, held) = (Limits::of(&self.folder), self.len(BALLAST));
        let wanted = self.ballast(&limits, coming).min(held.saturating_add(limits.free));
        if wanted != held
            && let Ok(file) = open_privately(&self.folder.join(BALLAST))
        {
            _ = file.set_len(wanted.min(held));
            #[cfg(target_os = "linux")]
            let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, wanted);
        }
    }

    /// Whether so many bytes fit beside the ballast for them, which it then takes.
    fn admit(&self, bytes: u64) -> bool {
        let lacking =
            self.ballast(&Limits::of(&self.folder), bytes).saturating_sub(self.len(BALLAST));
        // What is stored is in the log too for a while.
        let fits = self.room() >= lacking + bytes + bytes.min(BALLAST_BYTES.1) + LEAST_ROOM;
        if fits && lacking > 0 {
            self.take_ballast(bytes);
        }
        fits
    }
}

/// In bytes: of the disk, and of one file.
struct Limits {
    total: u64,
    free: u64,
    file: u64,
}

impl Limits {
    const NONE: Self = Self { total: u64::MAX, free: u64::MAX, file: u64::MAX };

    #[cfg(target_os = "linux")]
    fn of(folder: &Path) -> Self {
        let file = rustix::process::getrlimit(rustix::process::Resource::Fsize)
            .current
            .unwrap_or(u64::MAX);
        match rustix::fs::statvfs(folder) {
            Ok(disk) if disk.f_blocks > 0 => Self {
                total: disk.f_blocks.saturating_mul(disk.f_frsize),
                free: disk.f_bavail.saturating_mul(disk.f_frsize),
                file,
            },
            _ => Self { file, ..Self::NONE },
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn of(_: &Path) -> Self {
        Self::NONE
    }
}

impl Store {
    /// Refuses to store what would leave no room to delete it again.
    pub(super) async fn check_room(&self, bytes: usize) -> Result<()> {
        let Some(disk) = self.disk.as_ref().filter(|disk| !disk.admit(bytes as u64)) else {
            return Ok(());
        };
        _ = self.empty_log().await;
        if disk.admit(bytes as u64) { Ok(()) } else { Err(full()) }
    }

    /// Finds room for a small write, on a disk that something else may have filled.
    pub(super) async fn make_room(&self) -> Room<'_> {
        let room =
            Room(self.disk.as_ref().inspect(|disk| _ = disk.borrowers.fetch_add(1, Relaxed)));
        if self.disk.as_ref().is_some_and(Disk::drop_ballast_if_full) {
            _ = self.empty_log().await;
        }
        room
    }

    /// Whether no reader kept it from doing so.
    async fn empty_log(&self) -> Result<bool> {
        let mut connection = self.writers.acquire().await?;
        let rows = sqlx::raw_sql(EMPTY_LOG).fetch_all(&mut *connection).await;
        sqlx::raw_sql(PATIENCE).execute(&mut *connection).await?;
        Ok(rows?
            .last()
            .is_some_and(|row| row.try_get::<i64, _>(0).is_ok_and(|is_busy| is_busy == 0)))
    }

    pub(super) fn note_deletion(&self) {
        self.disk.iter().for_each(|disk| disk.has_remains.store(true, Relaxed));
    }

    /// Gives back the space of what was deleted, and so leaves no trace of it in the folder.
    pub async fn tidy(&self) {
        if !self.disk.as_ref().is_some_and(|disk| {
            disk.has_remains.swap(false, Relaxed) || disk.room() < LEAST_ROOM && disk.len(LOG) > 0
        }) {
            return;
        }
        let _room = self.make_room().await;
        if !matches!(self.return_space().await, Ok(true)) {
            self.note_deletion();
        }
    }

    async fn return_space(&self) -> Result<bool> {
        let mut before = i64::MAX;
        loop {
            let free = self.pragma("PRAGMA freelist_count").await?;
            // A database that could not be converted keeps its free pages.
            if free == 0 || free == before {
                return self.empty_log().await;
            }
            sqlx::raw_sql(RETURN_PAGES).execute(&self.writers).await?;
            before = free;
        }
    }

    async fn pragma(&self, pragma: &'static str) -> Result<i64> {
        Ok(sqlx::raw_sql(pragma).fetch_one(&self.writers).await?.try_get(0)?)
    }

    /// Rewrites a database that cannot yet shrink. That is one transaction, so it is safe to interrupt.
    pub(super) async fn convert(&self, disk: &Disk) -> Result<()> {
        if self.pragma("PRAGMA auto_vacuum").await? != 0 {
            return Ok(());
        }
        // It is copied once to a temporary file and once to the log.
        if disk.room() < 2 * disk.len(DATABASE) {
            return Err(full());
        }
        let folder = disk.folder.to_string_lossy().replace('\'', "''");
        let rewrite = format!(
            "PRAGMA temp_store_directory = '{folder}'; PRAGMA auto_vacuum = INCREMENTAL; VACUUM;"
        );
        sqlx::raw_sql(sqlx::AssertSqlSafe(rewrite)).execute(&self.writers).await?;
        self.empty_log().await.map(drop)
    }
}
