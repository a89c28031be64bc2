#pragma once

int watch_command(int count, char **arguments);
