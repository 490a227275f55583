//! What one instruction needs and does.

use iced_x86::{CpuidFeature as Cpuid, EncodingKind, Instruction, Mnemonic};

use crate::facts::cpu::Feature;

pub fn features(instruction: &Instruction) -> impl Iterator<Item = Feature> + use<> {
    // Compilers emit tzcnt for any CPU, since an old one runs it as bsf.
    let needed = if instruction.mnemonic() == Mnemonic::Tzcnt {
        &[]
    } else {
        instruction.cpuid_features()
    };
    needed.iter().filter_map(|&feature| translate(feature))
}

/// SSE3 is left out: every x86-64 CPU since 2005 has it, and conda-forge builds everything for it.
fn translate(feature: Cpuid) -> Option<Feature> {
    Some(match feature {
        Cpuid::SSSE3 => Feature::Ssse3,
        Cpuid::SSE4_1 => Feature::Sse4_1,
        Cpuid::SSE4_2 => Feature::Sse4_2,
        Cpuid::SSE4A => Feature::Sse4a,
        Cpuid::POPCNT => Feature::Popcnt,
        Cpuid::AVX => Feature::Avx,
        Cpuid::F16C => Feature::F16c,
        Cpuid::FMA4 => Feature::Fma4,
        Cpuid::XOP => Feature::Xop,
        Cpuid::TBM => Feature::Tbm,
        Cpuid::FMA => Feature::Fma,
        Cpuid::BMI1 => Feature::Bmi1,
        Cpuid::BMI2 => Feature::Bmi2,
        Cpuid::LZCNT => Feature::Lzcnt,
        Cpuid::MOVBE => Feature::Movbe,
        Cpuid::AVX2 => Feature::Avx2,
        Cpuid::ADX => Feature::Adx,
        Cpuid::GFNI => Feature::Gfni,
        Cpuid::AVX_VNNI => Feature::AvxVnni,
        Cpuid::AVX512F => Feature::Avx512f,
        Cpuid::AVX512CD => Feature::Avx512cd,
        Cpuid::AVX512ER => Feature::Avx512er,
        Cpuid::AVX512BW => Feature::Avx512bw,
        Cpuid::AVX512DQ => Feature::Avx512dq,
        Cpuid::AVX512VL => Feature::Avx512vl,
        Cpuid::AVX512_IFMA => Feature::Avx512ifma,
        Cpuid::AVX512_VBMI => Feature::Avx512vbmi,
        Cpuid::AVX512_VBMI2 => Feature::Avx512Vbmi2,
        Cpuid::AVX512_VNNI => Feature::Avx512Vnni,
        Cpuid::AVX512_BITALG => Feature::Avx512Bitalg,
        Cpuid::AVX512_VPOPCNTDQ => Feature::Avx512Vpopcntdq,
        Cpuid::AVX512_BF16 => Feature::Avx512Bf16,
        Cpuid::AVX512_FP16 => Feature::Avx512Fp16,
        Cpuid::AMX_TILE | Cpuid::AMX_BF16 | Cpuid::AMX_INT8 => Feature::AmxTile,
        _ => return None,
    })
}

pub enum Vectors {
    None,
    Sse,
    Avx,
}

/// How it encodes its vector registers, if it has any.
pub fn vectors(instruction: &Instruction) -> Vectors {
    match instruction.encoding() {
        _ if !instruction.op0_register().is_vector_register()
            && !instruction.op1_register().is_vector_register() =>
        {
            Vectors::None
        }
        EncodingKind::Legacy => Vectors::Sse,
        _ => Vectors::Avx,
    }
}

/// Floating-point arithmetic in the SSE encoding.
pub fn is_arithmetic(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    matches!(
        instruction.mnemonic(),
        Addsd
            | Addss
            | Addpd
            | Addps
            | Subsd
            | Subss
            | Subpd
            | Subps
            | Mulsd
            | Mulss
            | Mulpd
            | Mulps
            | Divsd
            | Divss
            | Divpd
            | Divps
    )
}
