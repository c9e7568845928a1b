; Text that is not valid IR gets an error at the fault.
; RUN: xopt -split-input-file -verify-diagnostics %s

; expected-error @below {{expected a definition, found `hello`}}
hello

; -----

; expected-error @below {{expected the next definition, found `1`}}
@a = global i32 0 1

; -----

; expected-error @below {{found a stray character}}
@a = global i32 ?

; -----

; expected-error @below {{found a string that does not end}}
source_filename = "open

; -----

; expected-error @below {{is never closed}}
define void @f() {
  ret void

; -----

@a = global i8 0 ; expected-note {{the first is here}}
; expected-error @below {{`@a` is defined twice}}
declare void @a()

; -----

; expected-error @below {{`@b` is not defined}}
@a = global ptr @b

; -----

; expected-error @below {{this alias leads back to itself}}
@a = alias i8, ptr @b
@b = alias i8, ptr @a

; -----

%t = type { i8 }
; expected-error @below {{the type `%t` is defined twice}}
%t = type { i8 }

; -----

; expected-error @below {{the type `%t` is not defined}}
@a = global %t zeroinitializer

; -----

%a = type { %b }
; expected-error @below {{the type `%a` contains itself}}
%b = type { [2 x %a] }

; -----

%t = type opaque
; expected-error @below {{`%t` has no size}}
@a = global %t zeroinitializer

; -----

; expected-error @below {{this type is larger than the address space}}
@a = global [18446744073709551615 x i64] zeroinitializer

; -----

; expected-error @below {{an integer type has 1 to 8388608 bits}}
@a = global i0 0

; -----

; expected-error @below {{a vector holds one or more integers, floats or pointers}}
@a = global <0 x i8> zeroinitializer

; -----

; expected-error @below {{an alignment must be a power of two}}
@a = global i8 0, align 3

; -----

; expected-error @below {{expected 4 bytes, found 3}}
@a = global [4 x i8] c"abc"

; -----

; expected-error @below {{expected 2 members, found 1}}
@a = global [2 x i8] [i8 1]

; -----

; expected-error @below {{expected 1 members, found more}}
@a = global { i8 } { i8 1, i8 2 }

; -----

; expected-error @below {{expected a value of type `double`, found `1`}}
@a = global double 1

; -----

; expected-error @below {{expected an array of priorities and functions}}
@llvm.global_ctors = appending global [1 x i32] [i32 1]

; -----

; expected-error @below {{`sret` belongs on the first parameter}}
declare void @f(i32, ptr sret(i64))

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`frobnicate` is not an instruction}}
  frobnicate ptr %p
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`%q` is not defined}}
  store i8 0, ptr %q
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`%p` is defined twice}}
  %p = alloca i8
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`%p` has type `ptr`, but is used as `i64`}}
  %x = add i64 %p, 1
  ret void
}

; -----

define void @f(ptr %p) {
  store i8 %x, ptr %p
  ; expected-error @below {{`%x` is used above with another type}}
  %x = load i16, ptr %p
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`%p` is a value, not a block}}
  br label %p
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`%nowhere` is not defined}}
  br label %nowhere
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{nothing may lead to the entry block}}
  br label %0
  ret void
}

; -----

; expected-error @below {{`%nowhere` is not defined}}
@a = global ptr blockaddress(@f, %nowhere)
define void @f() {
  ret void
}

; -----

define void @f() {
  fence seq_cst
; expected-error @below {{expected an instruction, found `next:`}}
next:
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{this instruction has no result to name}}
  %x = store i8 0, ptr %p
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{expected `void`, found `i32`}}
  ret i32 0
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{expected an integer, found `float`}}
  %x = add float 1.0, 2.0
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{expected a float, found `i32`}}
  %x = fadd i32 1, 2
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{this instruction cannot convert `i32` to `i8`}}
  %x = zext i32 1 to i8
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{this instruction cannot convert `i32` to `double`}}
  %x = bitcast i32 1 to double
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{this is no field of}}
  %x = getelementptr { i8 }, ptr %p, i32 0, i32 1
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{has no member 2}}
  %x = extractvalue [2 x i8] zeroinitializer, 2
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{a shuffle's mask holds constants that name lanes}}
  %x = shufflevector <1 x i8> undef, <1 x i8> undef, <1 x i32> <i32 2>
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{`atomicrmw fadd` does not take `i32`}}
  %x = atomicrmw fadd ptr %p, i32 1 seq_cst
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{these arguments do not fit the intrinsic}}
  %x = call i32 @llvm.smax.i32(i32 1, i8 2)
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{this call has fewer arguments than its type has parameters}}
  call void (i32, ...) %p()
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{the constraints do not match the arguments}}
  call void asm "", "r"()
  ret void
}

; -----

define void @f(i8 %x) {
  ; expected-error @below {{a case must be a number}}
  switch i8 0, label %done [i8 %x, label %done]
done:
  ret void
}

; -----

define void @f(ptr %p) {
  ; expected-error @below {{a `phi` belongs at the start of a block other than the entry}}
  %x = phi i8 [0, %0]
  ret void
}

; -----

define i8 @f(i1 %c) {
left:
  br i1 %c, label %right, label %join
right:
  br label %join
; expected-error @below {{a `phi` of this block has no value for `%right`}}
join:
  %x = phi i8 [0, %left]
  ret i8 %x
}
