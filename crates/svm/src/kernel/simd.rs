//! One vector type over `f32` and `f64` and every instruction set that pulp dispatches to.

use std::ops::{Add, AddAssign, Deref, DerefMut, Div, Mul, Neg, Sub};

use bytemuck::Pod;
use pulp::{Arch, Simd};

/// Vectorised slices are padded to a multiple of this: the lanes of the widest vector.
pub const PADDING: usize = 16;

const CACHE_LINE: usize = 64;

pub fn padded(len: usize) -> usize {
    len.next_multiple_of(PADDING)
}

#[cfg(test)]
thread_local! {
    pub static FORCED_ARCH: std::cell::Cell<Option<Arch>> = const { std::cell::Cell::new(None) };
}

/// The best instruction set of this CPU.
#[inline]
pub fn arch() -> Arch {
    #[cfg(test)]
    if let Some(forced) = FORCED_ARCH.get() {
        return forced;
    }
    Arch::new()
}

/// Runs `work` compiled for the best instruction set, which holds for whatever is inlined into it.
/// A closure that is handed to pulp directly may be called through a shim that is not.
#[pulp::with_simd(vectorised = arch())]
#[inline(always)]
pub fn vectorised_with<S: Simd, R, Work: FnMut() -> R>(_simd: S, mut work: Work) -> R {
    work()
}

/// A floating-point type and its vector operations.
pub trait Real:
    Pod + PartialOrd + Default + AddAssign + Into<f64> + Neg<Output = Self> + faer::traits::RealField
{
    type Vector<S: Simd>: Pod;

    const ROUNDOFF: f64;
    const MANTISSA_BITS: u32;
    /// Powers of two are clamped to this, far from subnormal numbers, which are slow.
    const LOWEST_EXPONENT: f64;
    /// 2^r for r in [−½, ½], highest power first, fitted to this precision.
    const EXP2_SERIES: &[f64];

    fn of(value: f64) -> Self;
    fn of_single(value: f32) -> Self;
    #[inline(always)]
    fn f64(self) -> f64 {
        self.into()
    }

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn vector_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn vector_sub<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn vector_mul<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn vector_div<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn vector_min<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn vector_max<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn vector_sqrt<S: Simd>(simd: S, a: Self::Vector<S>) -> Self::Vector<S>;
    fn vector_mul_add<S: Simd>(simd: S, abc: [Self::Vector<S>; 3]) -> Self::Vector<S>;
    /// `if a > b { c } else { d }`
    fn vector_choose<S: Simd>(simd: S, abcd: [Self::Vector<S>; 4]) -> Self::Vector<S>;
    /// Multiplies by 2^n, where n is the integer in the low bits of `carrier`.
    fn vector_ldexp<S: Simd>(value: Self::Vector<S>, carrier: Self::Vector<S>) -> Self::Vector<S>;
    fn reduce_sum<S: Simd>(simd: S, vector: Self::Vector<S>) -> Self;
    fn reduce_max<S: Simd>(simd: S, vector: Self::Vector<S>) -> Self;
}

/// pulp names each operation once per type; this maps those names onto [`Real`].
macro_rules! real {
    ($real:ident, $bits:ident, $vector:ident, $lowest:expr, $series:expr,
     [$splat:ident $sqrt:ident $fma:ident $greater:ident $select:ident $sum:ident $largest:ident],
     $($ours:ident = $theirs:ident),*) => {
        impl Real for $real {
            type Vector<S: Simd> = S::$vector;

            const ROUNDOFF: f64 = $real::EPSILON as f64 / 2.0;
            const MANTISSA_BITS: u32 = $real::MANTISSA_DIGITS - 1;
            const LOWEST_EXPONENT: f64 = $lowest;
            const EXP2_SERIES: &[f64] = &$series;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $real
            }
            #[inline(always)]
            fn of_single(value: f32) -> Self {
                value.into()
            }
            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }
            $(#[inline(always)]
            fn $ours<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$theirs(a, b)
            })*
            #[inline(always)]
            fn vector_sqrt<S: Simd>(simd: S, a: S::$vector) -> S::$vector {
                simd.$sqrt(a)
            }
            #[inline(always)]
            fn vector_mul_add<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
                simd.$fma(a, b, c)
            }
            #[inline(always)]
            fn vector_choose<S: Simd>(simd: S, [a, b, c, d]: [S::$vector; 4]) -> S::$vector {
                simd.$select(simd.$greater(a, b), c, d)
            }
            #[inline(always)]
            fn vector_ldexp<S: Simd>(mut value: S::$vector, carrier: S::$vector) -> S::$vector {
                let lanes: &mut [$bits] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut value));
                let powers: &[$bits] = bytemuck::cast_slice(std::slice::from_ref(&carrier));
                for at in 0..lanes.len() {
                    lanes[at] = lanes[at].wrapping_add(powers[at] << Self::MANTISSA_BITS);
                }
                value
            }
            #[inline(always)]
            fn reduce_sum<S: Simd>(simd: S, vector: S::$vector) -> Self {
                simd.$sum(vector)
            }
            #[inline(always)]
            fn reduce_max<S: Simd>(simd: S, vector: S::$vector) -> Self {
                simd.$largest(vector)
            }
        }
    };
}

real!(f32, u32, f32s, -60.0,
    [0.0013264723893065787, 0.009671512869549228, 0.05550733754247228, 0.24022242080363398, 0.6931469775914945, 1.0],
    [splat_f32s sqrt_f32s mul_add_e_f32s greater_than_f32s select_f32s reduce_sum_f32s reduce_max_f32s],
    vector_add = add_f32s, vector_sub = sub_f32s, vector_mul = mul_f32s, vector_div = div_f32s,
    vector_min = min_f32s, vector_max = max_f32s);
real!(f64, u64, f64s, -500.0,
    [7.041799792470264e-9, 1.0208525813223956e-7, 1.321563032467745e-6, 1.5252658189984607e-5, 0.00015403530046664404, 0.0013333558228412132, 0.009618129107935306, 0.05550410866446004, 0.24022650695909198, 0.6931471805599504, 1.0],
    [splat_f64s sqrt_f64s mul_add_e_f64s greater_than_f64s select_f64s reduce_sum_f64s reduce_max_f64s],
    vector_add = add_f64s, vector_sub = sub_f64s, vector_mul = mul_f64s, vector_div = div_f64s,
    vector_min = min_f64s, vector_max = max_f64s);

/// One vector register of `T`.
#[derive(Clone, Copy)]
pub struct Lanes<T: Real, S: Simd>(S, T::Vector<S>);

impl<T: Real, S: Simd> Lanes<T, S> {
    pub const COUNT: usize = size_of::<T::Vector<S>>() / size_of::<T>();

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        Self(simd, T::splat(simd, value))
    }

    #[inline(always)]
    pub fn constant(simd: S, value: f64) -> Self {
        Self::splat(simd, T::of(value))
    }

    #[inline(always)]
    pub fn new(simd: S, vector: T::Vector<S>) -> Self {
        Self(simd, vector)
    }

    #[inline(always)]
    pub fn vector(self) -> T::Vector<S> {
        self.1
    }

    /// A padded slice as whole vectors.
    #[inline(always)]
    pub fn view(values: &[T]) -> &[T::Vector<S>] {
        bytemuck::cast_slice(values)
    }

    #[inline(always)]
    pub fn view_mut(values: &mut [T]) -> &mut [T::Vector<S>] {
        bytemuck::cast_slice_mut(values)
    }

    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, T::vector_mul_add(self.0, [self.1, factor.1, addend.1]))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, T::vector_sqrt(self.0, self.1))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0, T::vector_min(self.0, self.1, other.1))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, T::vector_max(self.0, self.1, other.1))
    }

    #[inline(always)]
    pub fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(self.0, T::vector_choose(self.0, [self.1, other.1, then.1, otherwise.1]))
    }

    #[inline(always)]
    pub fn sum(self) -> T {
        T::reduce_sum(self.0, self.1)
    }

    #[inline(always)]
    pub fn largest(self) -> T {
        T::reduce_max(self.0, self.1)
    }

    /// 2^(self × scale). The product must lie within ±[`Real::LOWEST_EXPONENT`].
    #[inline(always)]
    pub fn exp2_times(self, scale: Self) -> Self {
        // Adding this rounds to an integer and leaves that integer in the low bits.
        let shifter = Self::constant(self.0, 1.5 * (1u64 << T::MANTISSA_BITS) as f64);
        let carrier = self.mul_add(scale, shifter);
        let fraction = self.mul_add(scale, shifter - carrier);
        let mut power = Self::constant(self.0, T::EXP2_SERIES[0]);
        for &coefficient in &T::EXP2_SERIES[1..] {
            power = power.mul_add(fraction, Self::constant(self.0, coefficient));
        }
        Self(self.0, T::vector_ldexp::<S>(power.1, carrier.1))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $vector:ident),*) => {$(
        impl<T: Real, S: Simd> $trait for Lanes<T, S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, T::$vector(self.0, self.1, other.1))
            }
        }
    )*};
}
operators!(Add add vector_add, Sub sub vector_sub, Mul mul vector_mul, Div div vector_div);

/// A buffer that starts on a cache line, so that no vector load straddles two.
#[derive(Default)]
pub struct Aligned<T> {
    values: Vec<T>,
    start: usize,
    len: usize,
}

impl<T: Real> Aligned<T> {
    pub fn filled(len: usize, value: f64) -> Self {
        let mut all = Self::zeros(len);
        all.fill(T::of(value));
        all
    }
}

impl<T: Pod> Aligned<T> {
    const SLACK: usize = CACHE_LINE / size_of::<T>();

    pub fn zeros(len: usize) -> Self {
        let values: Vec<T> = bytemuck::zeroed_vec(len + Self::SLACK);
        Self { start: values.as_ptr().align_offset(CACHE_LINE).min(Self::SLACK), values, len }
    }

    /// The room that it has, which may be more than it uses.
    pub fn bytes(&self) -> usize {
        self.values.len().saturating_sub(Self::SLACK) * size_of::<T>()
    }

    /// Sets the length for reuse, leaving the contents unspecified.
    pub fn reuse(&mut self, len: usize) {
        if self.start + len > self.values.len() {
            *self = Self::zeros(len);
        }
        self.len = len;
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.values[self.start..self.start + self.len]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..self.start + self.len]
    }
}

/// The inner product of two slices of the same length.
#[inline(always)]
pub fn inner_product<T: Real, S: Simd>(simd: S, a: &[T], b: &[T]) -> T {
    let whole = a.len() / Lanes::<T, S>::COUNT * Lanes::<T, S>::COUNT;
    let (a_fours, a_rest) = Lanes::<T, S>::view(&a[..whole]).as_chunks::<4>();
    let (b_fours, b_rest) = Lanes::<T, S>::view(&b[..whole]).as_chunks::<4>();
    let mut sums = [Lanes::<T, S>::constant(simd, 0.0); 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        for at in 0..4 {
            sums[at] = Lanes::new(simd, a[at]).mul_add(Lanes::new(simd, b[at]), sums[at]);
        }
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        sums[0] = Lanes::new(simd, a).mul_add(Lanes::new(simd, b), sums[0]);
    }
    let mut sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum();
    for (&a, &b) in a[whole..].iter().zip(&b[whole..]) {
        sum += a * b;
    }
    sum
}

#[pulp::with_simd(dot = arch())]
#[inline(always)]
pub fn dot_with<'a, S: Simd, T: Real>(simd: S, a: &'a [T], b: &'a [T]) -> T {
    inner_product(simd, a, b)
}

/// `sums += factor × values`
pub fn add_scaled<T: Real>(sums: &mut [f64], factor: f64, values: &[T]) {
    let len = sums.len().min(values.len());
    add_combination(&mut sums[..len], [(factor, values)]);
}

/// `sums += Σ factor × values`. Several lines at once save passes over the sums.
#[pulp::with_simd(add_combination = arch())]
#[inline(always)]
pub fn add_combination_with<'a, S: Simd, T: Real, const N: usize>(
    _simd: S,
    sums: &'a mut [f64],
    lines: [(f64, &'a [T]); N],
) {
    let lines = lines.map(|(factor, values)| (factor, &values[..sums.len()]));
    for (at, sum) in sums.iter_mut().enumerate() {
        for (factor, values) in lines {
            *sum += factor * values[at].f64();
        }
    }
}
