//! Large values, in pieces: both databases cap one value near 1 GB, and short writes let others in.

use bytes::Bytes;
use sqlx::any::AnyRow;
use sqlx::{Any, AnyExecutor, Row, Transaction};
use svm::Budget;

use super::{Store, in_time, new_id, unavailable};
use crate::error::Result;
use crate::input::Payload;

pub struct Blob {
    pub(super) id: String,
    pub(super) size: usize,
}

impl Blob {
    pub(super) fn of(row: &AnyRow) -> Result<Self> {
        Ok(Self { id: row.try_get("blob_id")?, size: row.try_get::<i64, _>("blob_size")? as usize })
    }
}

impl Store {
    /// Writes all pieces but the first, which [`complete_blob`](Self::complete_blob) adds.
    /// Most blobs have only that one, and so cost no commit of their own.
    pub(super) async fn start_blob(&self, bytes: &[u8]) -> Result<Blob> {
        self.check_room(bytes.len()).await?;
        let blob = Blob { id: new_id(), size: bytes.len() };
        for (piece, data) in (0..).zip(bytes.chunks(self.dialect.piece_bytes)).skip(1) {
            if let Err(error) = in_time(self.write_piece(&blob, piece, data, &self.writers)).await {
                self.abandon_blob(&blob).await;
                return Err(error);
            }
        }
        Ok(blob)
    }

    pub(super) async fn complete_blob(
        &self,
        blob: &Blob,
        bytes: &[u8],
        transaction: &mut Transaction<'_, Any>,
    ) -> Result<()> {
        self.write_piece(
            blob,
            0,
            &bytes[..bytes.len().min(self.dialect.piece_bytes)],
            &mut **transaction,
        )
        .await?;
        let count = self
            .sql("SELECT COUNT(*) FROM blobs WHERE id = $1")
            .bind(&blob.id)
            .fetch_one(&mut **transaction)
            .await?;
        if count.try_get::<i64, _>(0)? as usize
            != bytes.len().div_ceil(self.dialect.piece_bytes).max(1)
        {
            return Err(unavailable("saving took so long that its first pieces were swept away"));
        }
        Ok(())
    }

    /// Frees a blob that was never completed. If this fails too, the sweep gets it later.
    pub(super) async fn abandon_blob(&self, blob: &Blob) {
        if blob.size > self.dialect.piece_bytes {
            let delete = self.sql("DELETE FROM blobs WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM blobs WHERE id = $1 AND piece = 0)").bind(&blob.id);
            let _room = self.make_room().await;
            _ = self.write(delete).await;
            self.note_deletion();
        }
    }

    async fn write_piece(
        &self,
        blob: &Blob,
        piece: i64,
        data: &[u8],
        executor: impl AnyExecutor<'_>,
    ) -> Result<()> {
        self.sql("INSERT INTO blobs VALUES ($1, $2, {now}, $3)")
            .bind(&blob.id)
            .bind(piece)
            .bind(data)
            .execute(executor)
            .await?;
        Ok(())
    }

    /// `None` if a piece is gone, as when the blob was deleted meanwhile.
    pub async fn read_blob(&self, blob: &Blob, memory: &Budget) -> Result<Option<Bytes>> {
        let held = memory.reserve(blob.size)?;
        let mut bytes = Vec::with_capacity(blob.size);
        for piece in 0i64.. {
            if bytes.len() >= blob.size {
                break;
            }
            let select = self
                .sql("SELECT data FROM blobs WHERE id = $1 AND piece = $2")
                .bind(&blob.id)
                .bind(piece);
            let Some(row) = self.read(select).await?.pop() else { return Ok(None) };
            let Ok(data) = row.try_get::<&[u8], _>(0) else { return Ok(None) };
            bytes.extend_from_slice(data);
        }
        Ok(Some(Payload::accounted(bytes, held)))
    }
}
