-- Mixed work for the Lua interpreter:  lua workload.lua SEED ROUNDS
-- It prints a checksum, which every build of the interpreter must agree on.
local seed, rounds = tonumber(arg[1]), tonumber(arg[2])
math.randomseed(seed)
local random = math.random
local checksum = 0

local function note(number) checksum = (checksum * 31 + number) % 1000000007 end

local function word()
  local letters = {}
  for i = 1, random(2, 9) do letters[i] = string.char(96 + random(1, random(1, 26))) end
  return table.concat(letters)
end

local function document(depth)
  local kind = random(depth > 0 and 6 or 3)
  if kind == 1 then return random(100000) end
  if kind == 2 then return word() end
  if kind == 3 then return random(2) == 1 end
  local list = {}
  for i = 1, random(2, 7) do list[i] = document(depth - 1) end
  return list
end

local function serialize(value, out)
  if type(value) == "table" then
    out[#out + 1] = "{"
    for _, item in ipairs(value) do
      serialize(item, out)
      out[#out + 1] = ","
    end
    out[#out + 1] = "}"
  else
    out[#out + 1] = string.format("%q", value)
  end
  return out
end

local function compile_and_load()
  for _ = 1, 30 do
    local text = table.concat(serialize({document(5)}, {}))
    note(#serialize(load("return " .. text)(), {}))
  end
end

local function count_words()
  local words = {}
  for i = 1, 2500 do words[i] = word() end
  local text = table.concat(words, " "):gsub("(%a)%1", string.upper)
  local counts, distinct = {}, {}
  for each in text:gmatch("%a+") do
    if not counts[each] then distinct[#distinct + 1] = each end
    counts[each] = (counts[each] or 0) + 1
  end
  table.sort(distinct, function(a, b)
    if counts[a] ~= counts[b] then return counts[a] > counts[b] end
    return a < b
  end)
  note(#distinct + #distinct[100])
end

local Node = {}
Node.__index = Node

function Node:insert(key)
  local side = key < self.key and "left" or "right"
  if self[side] then return self[side]:insert(key) end
  self[side] = setmetatable({key = key}, Node)
end

function Node:walk()
  if self.left then self.left:walk() end
  coroutine.yield(self.key)
  if self.right then self.right:walk() end
end

local function search_tree()
  local root = setmetatable({key = 50000}, Node)
  for _ = 1, 4000 do root:insert(random(100000)) end
  for key in coroutine.wrap(function() root:walk() end) do note(key) end
end

local function edit_distances()
  for _ = 1, 600 do
    local a, b, above = word(), word(), {}
    for j = 0, #b do above[j] = j end
    for i = 1, #a do
      local row = {[0] = i}
      for j = 1, #b do
        local change = a:byte(i) == b:byte(j) and 0 or 1
        row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + change)
      end
      above = row
    end
    note(above[#b])
  end
end

for _ = 1, rounds do
  compile_and_load()
  count_words()
  search_tree()
  edit_distances()
end
print(checksum)
