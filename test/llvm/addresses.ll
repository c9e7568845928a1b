; RUN: xopt %s | FileCheck %s

%node = type { i32, [10 x i16], ptr }

@table = external global [4 x %node]

; CHECK-LABEL: @one_offset(%p: ptr, %i: i64) -> ptr
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %q = offset [%p + %i*32 + 10]
; CHECK-NEXT:   return %q
define ptr @one_offset(ptr %p, i64 %i) {
  %q = getelementptr inbounds %node, ptr %p, i64 %i, i32 1, i64 3
  ret ptr %q
}

; CHECK-LABEL: @two_indices(%p: ptr, %i: i64, %j: i32) -> ptr
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %0 = offset [%p + %i*32]
; CHECK-NEXT:   %1 = sext i32 %j to i64
; CHECK-NEXT:   %q = offset [%0 + %1*2 + 4]
; CHECK-NEXT:   return %q
define ptr @two_indices(ptr %p, i64 %i, i32 %j) {
  %q = getelementptr %node, ptr %p, i64 %i, i32 1, i32 %j
  ret ptr %q
}

; CHECK-LABEL: @no_offset(%p: ptr) -> ptr
; CHECK-NEXT: ^0:
; CHECK-NEXT:   return %p
define ptr @no_offset(ptr %p) {
  %q = getelementptr %node, ptr %p, i64 0, i32 0
  ret ptr %q
}

; CHECK-LABEL: @far(%p: ptr, %i: i64) -> ptr
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %0 = mul i64 %i, 100000
; CHECK-NEXT:   %1 = bitcast ptr %p to i64
; CHECK-NEXT:   %2 = add i64 %1, 5000000000
; CHECK-NEXT:   %3 = bitcast i64 %2 to ptr
; CHECK-NEXT:   %q = offset [%3 + %0]
; CHECK-NEXT:   return %q
define ptr @far(ptr %p, i64 %i) {
  %q = getelementptr [100000 x i8], ptr %p, i64 %i, i64 5000000000
  ret ptr %q
}

; CHECK-LABEL: @folded(%p: ptr)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %x = load i32 [%p - 8]
; CHECK-NEXT:   %0 = address @table
; CHECK-NEXT:   store volatile i32 [%0 + 64], %x
; CHECK-NEXT:   return
define void @folded(ptr %p) {
  %before = getelementptr i8, ptr %p, i32 -8
  %x = load i32, ptr %before
  store volatile i32 %x, ptr getelementptr ([4 x %node], ptr @table, i64 0, i64 2)
  ret void
}

; Folding would keep both pointers alive.
; CHECK-LABEL: @also_a_value(%p: ptr) -> ptr
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %next = offset [%p + 1]
; CHECK-NEXT:   store i8 [%next], 0
; CHECK-NEXT:   return %next
define ptr @also_a_value(ptr %p) {
  %next = getelementptr i8, ptr %p, i64 1
  store i8 0, ptr %next
  ret ptr %next
}

; CHECK-LABEL: @allocas(%n: i32, %out: ptr)
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %fixed = stack_slot 64, align 16
; CHECK-NEXT:   %0 = zext i32 %n to i64
; CHECK-NEXT:   %1 = mul i64 %0, 8
; CHECK-NEXT:   %sized = stack_alloc %1, align 8
; CHECK-NEXT:   jump ^later
; CHECK-NEXT: ^later:
; CHECK-NEXT:   %each_time = stack_alloc 4, align 4
; CHECK-NEXT:   store ptr [%out], %fixed
; CHECK-NEXT:   return
define void @allocas(i32 %n, ptr %out) {
  %fixed = alloca %node, i32 2, align 16
  %sized = alloca i64, i32 %n
  br label %later
later:
  %each_time = alloca i32
  store ptr %fixed, ptr %out
  ret void
}

; CHECK-LABEL: @casts(%x: i16, %out: ptr) -> i32
; CHECK-NEXT: ^0:
; CHECK-NEXT:   %0 = zext i16 %x to i64
; CHECK-NEXT:   %p = bitcast i64 %0 to ptr
; CHECK-NEXT:   store ptr [%out], %p
; CHECK-NEXT:   %1 = address @table
; CHECK-NEXT:   %2 = bitcast ptr %1 to i64
; CHECK-NEXT:   %3 = trunc i64 %2 to i32
; CHECK-NEXT:   return %3
define i32 @casts(i16 %x, ptr %out) {
  %p = inttoptr i16 %x to ptr
  store ptr %p, ptr %out
  ret i32 ptrtoint (ptr @table to i32)
}
