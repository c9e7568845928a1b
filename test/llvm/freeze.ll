; A narrow `freeze` takes the narrow promises about wrapping from every function, since any may be inlined.
; RUN: xopt %s | FileCheck %s
; RUN: sed 's/freeze i32 %%narrow/freeze i64 %%wide/' %s > %t.ll
; RUN: xopt %t.ll | FileCheck %s --check-prefix=KEPT

; CHECK-LABEL: @promises(
; CHECK: %sum = add i32 %a, 1
; CHECK-NEXT: %shifted = shl unchecked i32 %sum, %a
; CHECK: %product = mul nsw i64 %wide, %b
; KEPT: %sum = add nsw nuw i32 %a, 1
define i64 @promises(i32 %a, i64 %b) {
  %sum = add nuw nsw i32 %a, 1
  %shifted = shl nsw i32 %sum, %a
  %wide = sext i32 %shifted to i64
  %product = mul nsw i64 %wide, %b
  ret i64 %product
}

define void @freezes(i32 %narrow, i64 %wide, i1 %flag) {
  %frozen = freeze i32 %narrow
  %decided = freeze i1 %flag
  ret void
}
