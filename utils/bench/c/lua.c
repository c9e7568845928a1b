// Runs workload.lua, which is part of the program.
#include "lauxlib.h"
#include "lualib.h"
#include "workload.h"

static const char script[] = {
#embed "workload.lua"
};

static int checksum_of_string(lua_State *lua) {
  size_t size;
  const char *text = luaL_checklstring(lua, 1, &size);
  lua_pushinteger(lua, (lua_Integer)checksum(0, text, size));
  return 1;
}

int main(void) {
  lua_State *lua = luaL_newstate();
  REQUIRE(lua);
  luaL_openlibs(lua);
  lua_register(lua, "checksum", checksum_of_string);
  if (luaL_loadbuffer(lua, script, sizeof script, "=workload") || lua_pcall(lua, 0, 0, 0)) {
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    return 1;
  }
  lua_close(lua);
}
