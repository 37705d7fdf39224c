"""Operations that only the pages need."""
