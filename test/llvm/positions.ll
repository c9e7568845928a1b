; RUN: xopt -split-input-file -verify-diagnostics %s | FileCheck %s

; CHECK-LABEL: @kept
; CHECK: add i32 %n, 1 at "/home/a b/main.c":2:3
; CHECK-NEXT: add i32 %a, 2 at "/usr/include/h\"ead.h":4:0
; CHECK-NEXT: add i32 %b, 3 at "/home/a b/main.c":5:6
; CHECK-NEXT: add i32 %c, 4{{$}}
; CHECK-NEXT: add i32 %d, 5{{$}}
; CHECK-NEXT: store i32 [%p], %e at "bare.c":7:1
; CHECK-NEXT: trap abort at "/home/a b/main.c":8:2
define void @kept(i32 %n, ptr %p) !dbg !1 {
  %a = add i32 %n, 1, !dbg !10
  %b = add i32 %a, 2, !dbg !11
  %c = add i32 %b, 3, !dbg !DILocation(line: 5, column: 6, scope: !DILexicalBlock(scope: !1))
  %d = add i32 %c, 4, !dbg !DILocation(line: 0, scope: !1)
  %e = add i32 %d, 5, !dbg !DILocation(line: 1, scope: !DISubprogram(name: "nowhere", file: null, scope: !0))
  store i32 %e, ptr %p, !dbg !12, !annotation !{}
  call void @llvm.trap(), !dbg !13
  unreachable, !dbg !10
}

declare void @llvm.trap()

!0 = !DIFile(filename: "main.c", directory: "/home/a b/", checksumkind: CSK_MD5, checksum: "00")
!1 = distinct !DISubprogram(name: "a, file: )", scope: !0, flags: DIFlagA | DIFlagB, retainedNodes: !{!0, !0}, file: !0)
!2 = !DILexicalBlockFile(scope: !1, file: !DIFile(filename: "/usr/include/h\22ead.h", directory: "/home"))
!3 = distinct !DILexicalBlock(scope: !1, file: !DIFile(filename: "bare.c", directory: ""), line: 99)
!10 = !DILocation(line: 2, column: 3, scope: !1)
!11 = !DILocation(line: 4, scope: !2, inlinedAt: !10)
!12 = !DILocation(line: 7, column: 1, scope: !3)
!13 = !DILocation(line: 8, column: 2, scope: !1)

; -----
define void @undefined() {
  ret void, !dbg !0 ; expected-error {{expected a `DILocation`, found `!0`}}
}

; -----
define void @no_scope() {
  ret void, !dbg !0
}
!0 = !DILocation(line: 1) ; expected-error {{this `DILocation` has no scope}}

; -----
define void @own_scope() {
  ret void, !dbg !0
}
!0 = !DILocation(line: 1, scope: !0) ; expected-error {{expected a `DISubprogram`, `DILexicalBlock` or}}

; -----
define void @cycle() {
  ret void, !dbg !DILocation(line: 1, scope: !0)
}
!0 = !DILexicalBlock(scope: !1) ; expected-error {{this scope is inside itself}}
!1 = !DILexicalBlock(scope: !0)

; -----
define void @wrong_file() {
  ret void, !dbg !DILocation(line: 1, scope: !0)
}
!0 = !DISubprogram(file: !0) ; expected-error {{expected a `DIFile`}}

; -----
define void @far() {
  ret void, !dbg !DILocation(line: 4294967296, scope: !0) ; expected-error {{must be below 2^32}}
}

; -----
define void @stray() {
  ret void, !dbg !DILocation(flags: é) ; expected-error {{a stray character}}
}
