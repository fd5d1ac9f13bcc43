//! The solver's kinds of index, and lists that take only their own kind. A plain `u32` is a row of
//! the [`Rows`](crate::Rows) that are trained on.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

pub trait Place: Copy {
    fn new(place: usize) -> Self;
    fn get(self) -> usize;

    /// The first `count`.
    #[inline(always)]
    fn first(count: usize) -> impl ExactSizeIterator<Item = Self> + Clone {
        (0..count).map(Self::new)
    }
}

macro_rules! places {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(u32);

        impl Place for $name {
            #[inline(always)]
            fn new(place: usize) -> Self {
                Self(place as u32)
            }

            #[inline(always)]
            fn get(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

places!(
    /// A row among those of one problem.
    ProblemRow,
    /// One of a problem's variables. A row has one, or in regression two.
    VariableId,
    /// A variable's place in the working set.
    Member
);

/// One `T` for each `P`.
#[derive(Debug, Clone, PartialEq)]
pub struct By<P, T>(Vec<T>, PhantomData<P>);

impl<P: Place, T> By<P, T> {
    pub fn filled(len: usize, value: T) -> Self
    where
        T: Clone,
    {
        vec![value; len].into()
    }

    #[inline(always)]
    pub fn places(&self) -> impl ExactSizeIterator<Item = P> + Clone + use<P, T> {
        (0..self.len()).map(P::new)
    }

    pub fn map<U>(&self, map: impl FnMut(&T) -> U) -> By<P, U> {
        self.iter().map(map).collect()
    }
}

impl<P, T> Default for By<P, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<P, T> From<Vec<T>> for By<P, T> {
    fn from(values: Vec<T>) -> Self {
        Self(values, PhantomData)
    }
}

impl<P, T> FromIterator<T> for By<P, T> {
    fn from_iter<Values: IntoIterator<Item = T>>(values: Values) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<P, T> Deref for By<P, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<P, T> DerefMut for By<P, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<P: Place, T> Index<P> for By<P, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, place: P) -> &T {
        &self.0[place.get()]
    }
}

impl<P: Place, T> IndexMut<P> for By<P, T> {
    #[inline(always)]
    fn index_mut(&mut self, place: P) -> &mut T {
        &mut self.0[place.get()]
    }
}
