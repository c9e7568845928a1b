-- Each task leans on another part of the interpreter, and returns what is printed for it.
math.randomseed(7)
local random = math.random

local function task(name, body) print(name, body()) end

local function prose(count)
  local syllables = { "ka", "lo", "mi", "ren", "tu", "sha", "e", "vor", "is", "an" }
  local words = {}
  for i = 1, count do
    local word = ""
    for _ = 1, random(4) do word = word .. syllables[random(random(#syllables))] end
    words[i] = random(12) == 1 and word .. random(999) .. "." or word
  end
  return table.concat(words, " ")
end

task("calls", function()
  local function partitions(n, largest)
    if n == 0 then return 1 elseif n < 0 or largest == 0 then return 0 end
    return partitions(n - largest, largest) + partitions(n, largest - 1)
  end
  local function adder(step) return function(x, ...) return x + step + select("#", ...) end end
  local total = 0
  for i = 1, 200000 do total = adder(i)(total, i, nil) end
  return partitions(45, 45), total
end)

task("floats", function()
  local size, heat = 96, {}
  for y = 1, size do
    heat[y] = {}
    for x = 1, size do heat[y][x] = math.sin(x * 0.3) * math.sqrt(y) end
  end
  for _ = 1, 200 do
    for y = 2, size - 1 do
      local above, row, below = heat[y - 1], heat[y], heat[y + 1]
      for x = 2, size - 1 do
        row[x] = row[x] * 0.6 + (above[x] + below[x] + row[x - 1] + row[x + 1]) / 10
      end
    end
  end
  return string.format("%.12g %a %d", heat[9][9], heat[40][70], math.floor(heat[3][5] ^ 2 * 1e6))
end)

task("integers", function()
  local composite, primes, mixed = {}, 0, 0
  for n = 1, 600000 do composite[n] = false end
  for n = 2, #composite do
    if not composite[n] then
      primes = primes + 1
      for multiple = n * n, #composite, n do composite[multiple] = true end
    end
    mixed = ((mixed << 7 | mixed >> 57) ~ n * 0x9e3779b9) + mixed // 1009 - mixed % n
  end
  return primes, mixed
end)

task("objects", function()
  local Node = {}
  Node.__index = Node
  Node.__add = function(left, right) return setmetatable({ left = left, right = right }, Node) end
  function Node:weight() return self.value or self.left:weight() + self.right:weight() end
  local function grow(depth)
    return depth == 0 and setmetatable({ value = random(9) }, Node) or grow(depth - 1) + grow(depth - 1)
  end
  local kept, cache, total = grow(13), setmetatable({}, { __mode = "k" }), 0
  for round = 1, 160 do
    if round == 80 then collectgarbage("generational") end
    local tree = grow(10)
    cache[tree] = round
    total = total + tree:weight()
  end
  collectgarbage("incremental")
  return total + kept:weight()
end)

task("text", function()
  local text, counts, words = prose(100000), {}, {}
  for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
  for word in pairs(counts) do words[#words + 1] = word end
  table.sort(words, function(a, b) return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)
  for i, word in ipairs(words) do
    words[i] = ("%5d %-12s %s %q"):format(counts[word], word:upper(), utf8.char(0x400 + i), word:reverse())
  end
  local edited = text:gsub("(%l+)(%d+)%.", function(word, digits) return string.pack("<s1i3", word, digits + 1) end)
  return checksum(table.concat(words, "\n")), checksum(edited)
end)

task("sorting", function()
  local numbers, queue = {}, {}
  for i = 1, 120000 do numbers[i] = random(1 << 40) end
  table.sort(numbers)
  for i = 1, #numbers, 4 do
    table.insert(queue, random(#queue + 1), numbers[i])
    if #queue > 60 then table.remove(queue, 1) end
  end
  return checksum(table.concat(queue, ","))
end)

task("coroutines and errors", function()
  local function stage(source)
    return coroutine.wrap(function() for value in source do coroutine.yield(value * 3 % 1000003) end end)
  end
  local source = coroutine.wrap(function() for i = 1, 100000 do coroutine.yield(i) end end)
  local total, closed = 0, 0
  local guard = setmetatable({}, { __close = function() closed = closed + 1 end })
  for value in stage(stage(stage(source))) do
    local ok, result = pcall(function()
      local _ <close> = guard
      return value % 3 == 0 and error({ code = value }) or value
    end)
    total = total + (ok and result or -result.code)
  end
  return total, closed
end)

task("compiling", function()
  local function expression(depth)
    if depth == 0 then return ({ "a", "b", "t.x", "#t", tostring(random(500)) })[random(5)] end
    local form = ({ "(%s + %s)", "(%s * %s)", "(%s ~ %s)", "(%s > 9 and %s or 1)", "max(%s, %s)" })[random(5)]
    return form:format(expression(depth - 1), expression(depth - 1))
  end
  local template = "local a, b, t, max = ... for i = 1, 3 do if a ~= b then a = %s else b = %s end end return a"
  local total = 0
  for _ = 1, 25 do
    local source = template:format(expression(7), expression(6))
    for i = 1, 60 do total = total ~ load(string.dump(assert(load(source))))(i, 2, { x = 5 }, math.max) + i end
  end
  return total
end)
