; RUN: xopt %s | FileCheck %s

; CHECK-LABEL: @promises(%a: i32, %b: i32) -> i32
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %sum = add nsw nuw i32 %a, %b
; CHECK-NEXT:   %quotient = sdiv unchecked exact i32 %sum, 12
; CHECK-NEXT:   %shifted = lshr unchecked i32 %quotient, %b
; CHECK-NEXT:   %joined = or disjoint i32 %shifted, %a
; CHECK-NEXT:   %zeros = clz unchecked i32 %joined
; CHECK-NEXT:   %defined = ctz i32 %zeros
; CHECK-NEXT:   return %defined
define i32 @promises(i32 %a, i32 %b) {
  %sum = add nuw nsw i32 %a, %b
  %quotient = sdiv exact i32 %sum, 12
  %shifted = lshr exact i32 %quotient, %b
  %joined = or disjoint i32 %shifted, %a
  %zeros = call i32 @llvm.ctlz.i32(i32 %joined, i1 true)
  %defined = call i32 @llvm.cttz.i32(i32 %zeros, i1 false)
  ret i32 %defined
}

; `nsw` at 24 bits says nothing about 32, and only three bytes are touched.
; CHECK-LABEL: @odd(%p: ptr)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %0 = load i16 [%p]
; CHECK-NEXT:   %1 = zext i16 %0 to i32
; CHECK-NEXT:   %2 = load i8 [%p + 2]
; CHECK-NEXT:   %3 = zext i8 %2 to i32
; CHECK-NEXT:   %4 = shl i32 %3, 16
; CHECK-NEXT:   %x = or i32 %1, %4
; CHECK-NEXT:   %5 = add i32 %x, 16777215
; CHECK-NEXT:   %y = and i32 %5, 16777215
; CHECK-NEXT:   %6 = trunc i32 %y to i16
; CHECK-NEXT:   store i16 [%p], %6
; CHECK-NEXT:   %7 = lshr i32 %y, 16
; CHECK-NEXT:   %8 = trunc i32 %7 to i8
; CHECK-NEXT:   store i8 [%p + 2], %8
; CHECK-NEXT:   return
define void @odd(ptr %p) {
  %x = load i24, ptr %p
  %y = add nsw i24 %x, -1
  store i24 %y, ptr %p
  ret void
}

; CHECK-LABEL: @high_half(%a: i64, %b: i64) -> i64
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %product = umul_high i64 %a, %b
; CHECK-NEXT:   return %product
define i64 @high_half(i64 %a, i64 %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %product = mul nuw i128 %x, %y
  %high = lshr i128 %product, 64
  %r = trunc i128 %high to i64
  ret i64 %r
}

; CHECK-LABEL: @signed_product(%a: i64) -> (i64, i64)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %product = mul i64 %a, -10
; CHECK-NEXT:   %product.1 = smul_high i64 %a, -10
; CHECK-NEXT:   return %product, %product.1
define i128 @signed_product(i64 %a) {
  %x = sext i64 %a to i128
  %product = mul i128 %x, -10
  ret i128 %product
}

; CHECK-LABEL: @divide(%a: i64, %a.1: i64) -> (i64, i64)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %r, %r.2 = ccall @__modti3(%a, %a.1, 1, 1)
; CHECK-NEXT:   return %r, %r.2
define i128 @divide(i128 %a) {
  %r = srem i128 %a, 18446744073709551617
  ret i128 %r
}

; CHECK-LABEL: @logic(%a: i1, %b: i1) -> i1
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %both = and i1 %a, %b
; CHECK-NEXT:   %either = or i1 %both, %b
; CHECK-NEXT:   return %either
define zeroext i1 @logic(i1 zeroext %a, i1 zeroext %b) {
  %both = select i1 %a, i1 %b, i1 false
  %either = select i1 %both, i1 true, i1 %b
  ret i1 %either
}

; CHECK-LABEL: @funnels(%a: i32, %b: i32) -> i32
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %rotated = rotl i32 %a, %b
; CHECK-NEXT:   %0 = shl unchecked i32 %rotated, 24
; CHECK-NEXT:   %1 = lshr unchecked i32 %b, 8
; CHECK-NEXT:   %r = or i32 %1, %0
; CHECK-NEXT:   return %r
define i32 @funnels(i32 %a, i32 %b) {
  %rotated = call i32 @llvm.fshl.i32(i32 %a, i32 %a, i32 %b)
  %r = call i32 @llvm.fshr.i32(i32 %rotated, i32 %b, i32 40)
  ret i32 %r
}

; CHECK-LABEL: @undefined(%a: i32) -> i32
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %x = sub i32 0, %a
; CHECK-NEXT:   %y = xor i32 %x, 0
; CHECK-NEXT:   return %y
define i32 @undefined(i32 %a) {
  %x = sub i32 poison, %a
  %y = xor i32 %x, undef
  ret i32 %y
}
