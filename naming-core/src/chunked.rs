//! A vector in chunks, which clones can share until one of them writes.
//!
//! It lets a large directory be copied in a moment, and the copy cost only what then changes.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

const CHUNK: usize = 256;

pub(crate) struct ChunkedVec<T> {
    chunks: Vec<Arc<[T; CHUNK]>>,
    /// The items after the last full chunk. They are never shared.
    tail: Vec<T>,
    /// Clones share chunks only if this is set. So writing needs no `T: Clone`.
    clone_item: Option<fn(&T) -> T>,
}

impl<T> ChunkedVec<T> {
    pub(crate) fn new() -> Self {
        Self { chunks: Vec::new(), tail: Vec::new(), clone_item: None }
    }

    /// From now on, clones share the chunks.
    pub(crate) fn share(&mut self)
    where
        T: Clone,
    {
        self.clone_item = Some(T::clone);
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.chunks.len() * CHUNK + self.tail.len()
    }

    pub(crate) fn push(&mut self, item: T) {
        self.tail.push(item);
        if self.tail.len() == CHUNK {
            self.chunks.push(chunk(self.tail.drain(..)));
        }
    }
}

impl<T: Clone> ChunkedVec<T> {
    /// `len` copies of `item`, in chunks that clones share.
    pub(crate) fn filled(item: &T, len: usize) -> Self {
        let mut filled = Self::new();
        filled.share();
        filled.tail.reserve_exact(len.min(CHUNK));
        (0..len).for_each(|_| filled.push(item.clone()));
        filled
    }
}

impl<T> Index<usize> for ChunkedVec<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        match self.chunks.get(index / CHUNK) {
            Some(chunk) => &chunk[index % CHUNK],
            None => &self.tail[index - self.chunks.len() * CHUNK],
        }
    }
}

impl<T> IndexMut<usize> for ChunkedVec<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        let in_chunks = self.chunks.len() * CHUNK;
        let Some(ours) = self.chunks.get_mut(index / CHUNK) else {
            return &mut self.tail[index - in_chunks];
        };
        if let Some(clone_item) = self.clone_item.filter(|_| Arc::strong_count(ours) > 1) {
            *ours = chunk(ours.iter().map(clone_item));
        }
        &mut Arc::get_mut(ours).expect("a shared chunk has just been copied")[index % CHUNK]
    }
}

impl<T: Clone> Clone for ChunkedVec<T> {
    fn clone(&self) -> Self {
        let chunks = match self.clone_item {
            Some(_) => self.chunks.clone(),
            None => self.chunks.iter().map(|it| chunk(it.iter().cloned())).collect(),
        };
        Self { chunks, tail: self.tail.clone(), clone_item: self.clone_item }
    }
}

fn chunk<T>(items: impl Iterator<Item = T>) -> Arc<[T; CHUNK]> {
    items.collect::<Arc<[T]>>().try_into().unwrap_or_else(|_| unreachable!("the chunk is full"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_copies_one_chunk_and_shows_in_no_clone() {
        let mut ours = ChunkedVec::filled(&0, 3 * CHUNK + 1);
        let theirs = ours.clone();
        (ours[CHUNK], ours[3 * CHUNK]) = (1, 2);
        assert_eq!([ours[CHUNK], ours[3 * CHUNK], theirs[CHUNK], theirs[3 * CHUNK]], [1, 2, 0, 0]);
        let shared = ours.chunks.iter().zip(&theirs.chunks).map(|(a, b)| Arc::ptr_eq(a, b));
        assert_eq!(shared.collect::<Vec<_>>(), [true, false, true]);
    }
}
