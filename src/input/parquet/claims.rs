//! Checks on the depths and counts that a file claims. The `parquet` crate recurses and allocates
//! by them, and running out of stack or memory would end the process.

const DEEPEST: usize = 64;

/// Field and type numbers of Thrift's compact protocol, and of `parquet.thrift`.
const SCHEMA_FIELD: i64 = 2;
const CHILDREN_FIELD: i64 = 5;
const LIST: u8 = 9;

/// `None` if the schema in a footer is nested too deeply, or cannot be followed.
pub fn check_nesting(mut footer: &[u8]) -> Option<()> {
    fields(&mut footer, |bytes, field, kind| {
        if field != SCHEMA_FIELD {
            return skip(bytes, kind, 0);
        }
        // For each open group, the children that are still to come.
        let mut open: Vec<i64> = Vec::new();
        for _ in 0..list_header(bytes).filter(|_| kind == LIST)?.0 {
            let mut children = 0;
            fields(bytes, |bytes, field, kind| match field {
                CHILDREN_FIELD => signed(bytes).map(|count| children = count),
                _ => skip(bytes, kind, 0),
            })?;
            while open.pop_if(|left| *left == 0).is_some() {}
            open.last_mut().into_iter().for_each(|left| *left -= 1);
            open.extend((children > 0).then_some(children));
            (open.len() <= DEEPEST).then_some(())?;
        }
        Some(())
    })
}

fn fields(
    bytes: &mut &[u8],
    mut read: impl FnMut(&mut &[u8], i64, u8) -> Option<()>,
) -> Option<()> {
    let mut field = 0i64;
    loop {
        let header = *bytes.split_off_first()?;
        field = match (header >> 4, header & 15) {
            (_, 0) => return Some(()),
            (0, _) => i64::from(signed(bytes)? as i16),
            (step, _) => field + i64::from(step),
        };
        read(bytes, field, header & 15)?;
    }
}

fn skip(bytes: &mut &[u8], kind: u8, depth: usize) -> Option<()> {
    match kind {
        _ if depth > DEEPEST => None,
        1 | 2 => Some(()),
        3 => advance(bytes, 1),
        4..=6 => unsigned(bytes).map(drop),
        7 => advance(bytes, 8),
        8 => unsigned(bytes).and_then(|len| advance(bytes, len)),
        LIST | 10 => {
            let (count, kind) = list_header(bytes)?;
            // In a list, a boolean takes a byte.
            (0..count).try_for_each(|_| skip(bytes, kind.max(3), depth + 1))
        }
        12 => fields(bytes, |bytes, _, kind| skip(bytes, kind, depth + 1)),
        _ => None,
    }
}

fn list_header(bytes: &mut &[u8]) -> Option<(u64, u8)> {
    let header = *bytes.split_off_first()?;
    Some((if header >> 4 == 15 { unsigned(bytes)? } else { u64::from(header >> 4) }, header & 15))
}

/// Steps over a run of `DELTA_BINARY_PACKED` numbers. `None` if it claims more than `most`.
pub fn skip_deltas(bytes: &mut &[u8], most: u64) -> Option<()> {
    let (block, miniblocks, count) = (unsigned(bytes)?, unsigned(bytes)?, unsigned(bytes)?);
    let each = block.checked_div(miniblocks).filter(|&each| each > 0 && count <= most)?;
    let mut left = unsigned(bytes).map(|_first| count.saturating_sub(1))?;
    while left > 0 {
        let _least = unsigned(bytes)?;
        for &bits in bytes.split_off(..usize::try_from(miniblocks).ok()?)? {
            if left > 0 {
                advance(bytes, each.checked_mul(bits.into())? / 8)?;
                left = left.saturating_sub(each);
            }
        }
    }
    Some(())
}

pub fn advance(bytes: &mut &[u8], len: u64) -> Option<()> {
    bytes.split_off(..usize::try_from(len).ok()?).map(drop)
}

fn unsigned(bytes: &mut &[u8]) -> Option<u64> {
    prost::encoding::decode_varint(bytes).ok()
}

fn signed(bytes: &mut &[u8]) -> Option<i64> {
    unsigned(bytes).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}
