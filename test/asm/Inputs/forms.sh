#!/bin/bash
# forms.sh NAME TYPE [LINE] prints a module with a function for each recognized form, and a table @NAME of
# them. The registers start as values of TYPE, and LINE ends each block.
name=$1 type=$2 last_line=$3 count=0 table=

# form CONDITIONS TEXT... adds a block for each text, which then stores whether each condition holds.
form() {
  local tests= offset=16 condition text
  for condition in $1; do tests+="set$condition [rdi + $((offset++))]; "; done
  for text in "${@:2}"; do
    echo "const @text$count = \"$text\\0\"
fun \"c\" @form$count(%in: ptr, %memory: ptr) {
  %a = load $type [%in]
  %b = load $type [%in + 8]
  %c = load $type [%in + 16]
  %d = load $type [%in + 24]
  %w, %x, %y, %z = asm (rax = %a, rbx = %b, rcx = %c, rdx = %d, rdi = %memory, rsi = 1) -> (
      rax: i64, rbx: i64, rcx: i64, rdx: i64) clobbers (flags, memory) { \"$text\", \"$tests\", \"$last_line\" }
  store i64 [%memory + 32], %w
  store i64 [%memory + 40], %x
  store i64 [%memory + 48], %y
  store i64 [%memory + 56], %z
  return
}"
    table+="@text$count, @form$count, "
    count=$((count + 1))
  done
}

all='o no b ae e ne be a s ns l ge le g'
four='o c z s'
registers=({al,ah}', '{bl,bh} 'al, ah' 'ax, bx' 'eax, ebx' 'rax, rbx' 'al, al' 'ah, ah' 'eax, eax' 'rax, rax')
stores=('[rdi], '{al,ah,ax,eax,rax})
loads=({al,ah,ax,eax,rax}', [rdi]')
constants=({al,ax,eax,rax,'word ptr [rdi]','qword ptr [rdi]'}', '{1,-128})
singles=(al ah ax eax rax {byte,dword,qword}' ptr [rdi]')
words=('ax, bx' 'eax, ebx' 'rax, rbx' 'eax, eax' 'rax, [rdi]')

echo 'level bir'
for operands in "${registers[@]}" "${stores[@]}" "${loads[@]}" "${constants[@]}"; do
  form '' "mov $operands"
  form "$four" {add,sub,and,or,xor,cmp,test}" $operands" "bt ecx, 0; "{adc,sbb}" $operands"
done
form "$all" {cmp,sub,add,test}' '{'al, bl','ax, bx','eax, ebx','rax, rbx'} 'neg rax' 'cmp rax, rbx; inc ecx'
form "$all" 'cmp eax, ebx; '{cmc,stc,clc,'mov eax, ecx','not rbx','lea rax, [rbx + 1]','shl ecx, 0','rorx eax, ecx, 3'}
form '' 'mov rax, '{0x123456789abcdef0,0xffffffff,-1} 'mov eax, -1' nop 'nop dword ptr [rax]'
form '' 'mov rax, '{'[rdi + rsi*4 - 3]','[rsi + rdi + 2]'} 'lea rax, [rdi + 1]; mov rax, [rax]'
form '' 'lea rax, [rdi + 8]; '{xchg,xadd,'lock xadd'}' [rax], rax'
form '' 'xor eax, eax; mov '{al,ah,ax}', [rdi]' 'mov eax, 0x1234; mov '{al,ah}', bl' 'mov al, bl; mov ah, cl; add ebx, eax'
form '' {movzx,movsx}' '{ax,eax,rax}', '{bl,'byte ptr [rdi]'} {movzx,movsx}' '{eax,rax}', '{bx,'word ptr [rdi]'}
form '' {movzx,movsx}' eax, bh' 'movsxd rax, '{ebx,'[rdi]'} cbw cwde cdqe cwd cdq cqo
form '' 'lea '{ax,eax,rax}', ['{rbx,'rbx + rcx*8 - 5','rcx*4','ebx + ecx*2 - 1','ecx*2 - 1',-7}']'
for operands in "${registers[@]}" "${stores[@]}"; do
  form '' "xchg $operands"
  form "$four" "xadd $operands"
done
for operand in "${singles[@]}"; do
  form "$four" "bt ecx, 0; "{inc,dec,neg}" $operand" "cmp ebx, ecx; not $operand"
  form '' {shl,shr,sar,rol,ror}" $operand, "{cl,0,8,16,31,32,200}
  form 'c z s' {shl,shr,sar}" $operand, "{1,7,65}
  form 'c z s' "cmp ebx, ecx; "{rol,ror}" $operand, "{1,8,16,32,63,64}
done
form 'o c' {mul,imul}' '{bl,ah,bx,ebx,rbx,rdx,'dword ptr [rdi]'} 'imul '{'ax, bx','eax, [rdi]','rax, rbx'}', '{-3,1000}
for operands in "${words[@]}"; do
  form 'o c' "imul $operands"
  form "$four" "popcnt $operands"
  form 'c z' {lzcnt,tzcnt}" $operands"
  for condition in $all; do form '' "cmp ecx, ebx; cmov$condition $operands"; done
done
# Some processors clear the upper half when a 32-bit scan finds nothing.
form z {bsf,bsr}' '{'ax, bx','rax, rbx','rax, [rdi]','eax, ebx; mov eax, eax'}
form 'c z' 'cmp eax, ebx; '{bt,bts,btr,btc}' '{'ax, cx','eax, ecx','rax, rcx','eax, 37','qword ptr [rdi], 63'}
form "$four" 'andn '{'eax, ebx, ecx','rax, rbx, [rdi]'}
form '' {shlx,shrx,sarx}' '{'eax, ebx, ecx','rax, [rdi], rcx'} 'rorx '{'eax, ebx','rax, [rdi]'}', 45'
form '' 'bswap '{eax,rax} 'movbe '{ax,eax,rax}', [rdi]' 'movbe [rdi], '{ax,eax,rax}
for operands in "${stores[@]}"; do
  form "$four" "lock "{add,sub,and,or,xor,xadd}" $operands"
done
form "$all" 'lock cmpxchg [rdi], '{cl,ah,cx,ecx,rcx}
form "$four" 'stc; lock '{inc,dec}' '{byte,qword}' ptr [rdi]'
form '' 'lock not dword ptr [rdi]' mfence sfence lfence pause 'prefetcht0 [rax]'
form c 'lock '{bts,btr,btc}' '{word,qword}' ptr [rdi], 39'
echo "export const @$name = [$((2 * count + 1)) x ptr] [${table}null]"
