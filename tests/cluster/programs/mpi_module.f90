! Waits for ever in a procedure of a module.
! flags: -O0
module halo_mod
    use mpi
    implicit none
contains
    subroutine exchange()
        integer :: cell, error
        call MPI_Recv(cell, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    end subroutine
end module

subroutine advance()
    use halo_mod
    call exchange()
end subroutine

program waits
    use mpi
    implicit none
    integer :: error
    call MPI_Init(error)
    print '(a)', 'ready'
    flush(6)
    call advance()
end program
