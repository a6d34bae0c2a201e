// ./dev lint fails unless the static analyzer reports this, in a file that its target includes.
int planted_fault(bool taken) {
  int value = 1;
  const int* pointer = taken ? &value : nullptr;
  return *pointer;
}
