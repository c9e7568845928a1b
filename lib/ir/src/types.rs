//! The types of values.

crate::keyword_enum! {
    /// What a value is. Integers are signless: the operation says how to read them.
    Type {
        I1 "i1",
        I8 "i8",
        I16 "i16",
        I32 "i32",
        I64 "i64",
        F32 "f32",
        F64 "f64",
        /// An address, with no pointee type.
        Ptr "ptr",
        /// A word that the collector traces.
        Ref "ref",
        /// A vector. Each operation says what its [`crate::Lanes`] are.
        V128 "v128",
        V256 "v256",
    }
}

impl Type {
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Type::I1 => 1,
            Type::I8 => 8,
            Type::I16 => 16,
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 | Type::Ptr | Type::Ref => 64,
            Type::V128 => 128,
            Type::V256 => 256,
        }
    }

    /// The size in memory, which is also the alignment.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self, Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64)
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        matches!(self, Type::V128 | Type::V256)
    }

    /// How many 64-bit words it takes as a field of an object.
    #[inline]
    pub const fn words(self) -> u32 {
        self.bits().div_ceil(64)
    }

    pub const fn int_with_bits(bits: u32) -> Option<Type> {
        match bits {
            1 => Some(Type::I1),
            8 => Some(Type::I8),
            16 => Some(Type::I16),
            32 => Some(Type::I32),
            64 => Some(Type::I64),
            _ => None,
        }
    }

    /// Every bit of this type set, or of one word of a vector.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> 64u32.saturating_sub(self.bits())
    }

    /// The top bit alone: the least signed integer, or a float's sign.
    #[inline]
    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The bits of a float below its exponent.
    pub const fn fraction_mask(self) -> u64 {
        let digits = if matches!(self, Type::F32) { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        (1 << (digits - 1)) - 1
    }

    /// The top bit of a float's fraction, which a quiet NaN has set.
    pub const fn quiet_bit(self) -> u64 {
        self.fraction_mask() / 2 + 1
    }

    /// Reads the low bits of `bits` as a signed integer of this type.
    #[inline]
    pub const fn sign_extend(self, bits: u64) -> i64 {
        let unused = 64u32.saturating_sub(self.bits());
        ((bits << unused) as i64) >> unused
    }
}
