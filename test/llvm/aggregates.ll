; RUN: xopt %s | FileCheck %s

%inner = type { i8, [2 x float] }

; CHECK-LABEL: @copy(%to: ptr, %from: ptr, %x: i64)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %whole = load i64 [%from]
; CHECK-NEXT:   %whole.1 = load i8 [%from + 8]
; CHECK-NEXT:   %whole.2 = load f32 [%from + 12]
; CHECK-NEXT:   store i64 [%to], %whole
; CHECK-NEXT:   store i8 [%to + 8], %whole.1
; CHECK-NEXT:   store f32 [%to + 12], %whole.2
; CHECK-NEXT:   store f32 [%to + 16], %whole.2
; CHECK-NEXT:   return
define void @copy(ptr %to, ptr %from, i64 %x) {
  %whole = load { i64, %inner }, ptr %from
  %first = extractvalue { i64, %inner } %whole, 1, 1, 0
  %changed = insertvalue { i64, %inner } %whole, float %first, 1, 1, 1
  store { i64, %inner } %changed, ptr %to
  ret void
}

; CHECK-LABEL: @choose(%c: i1, %a: i64, %a.1: f64) -> (i64, f64)
; CHECK-NEXT: ^entry:
; CHECK-NEXT:   %chosen = select i64 %c, %a, 1
; CHECK-NEXT:   %chosen.2 = select f64 %c, %a.1, 2.0
; CHECK-NEXT:   branch %c, ^join(%chosen, %chosen.2), ^other
; CHECK-NEXT: ^other:
; CHECK-NEXT:   jump ^join(0, 0.0)
; CHECK-NEXT: ^join(%r: i64, %r.3: f64):
; CHECK-NEXT:   return %r, %r.3
define { i64, double } @choose(i1 zeroext %c, { i64, double } %a) {
entry:
  %chosen = select i1 %c, { i64, double } %a, { i64, double } { i64 1, double 2.0 }
  br i1 %c, label %join, label %other
other:
  br label %join
join:
  %r = phi { i64, double } [%chosen, %entry], [zeroinitializer, %other]
  ret { i64, double } %r
}

; CHECK-LABEL: @lanes(%p: ptr, %i: i64) -> f32
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %0 = load i64 [%p]
; CHECK-NEXT:   %v = insert i64x2 0, %0, 0
; CHECK-NEXT:   %swapped = shuffle f32x4 %v, %v, 1, 0, {{.*}}
; CHECK-NEXT:   %set = insert f32x4 %swapped, 4.0, 1
; CHECK-NEXT:   %scaled = fmul f32x4 %set, 0.5
; CHECK-NEXT:   %r = extract f32x4 %scaled, %i
; CHECK-NEXT:   return %r
define float @lanes(ptr %p, i64 %i) {
  %v = load <2 x float>, ptr %p
  %swapped = shufflevector <2 x float> %v, <2 x float> poison, <2 x i32> <i32 1, i32 0>
  %set = insertelement <2 x float> %swapped, float 4.0, i64 1
  %scaled = fmul <2 x float> %set, splat (float 0.5)
  %r = extractelement <2 x float> %scaled, i64 %i
  ret float %r
}

; CHECK-LABEL: @packed_lanes(%a: i8) -> i16
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %v = insert i8x16 repeat(0x1000100010001), %a, 1
; CHECK-NEXT:   %r = extract i16x8 %v, 0
; CHECK-NEXT:   return %r
define i16 @packed_lanes(i8 zeroext %a) {
  %v = insertelement <2 x i8> <i8 1, i8 poison>, i8 %a, i32 1
  %r = bitcast <2 x i8> %v to i16
  ret i16 %r
}
