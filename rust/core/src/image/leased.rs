//! A mapped file that keeps its content when the file is overwritten or truncated. For Linux.
//!
//! The file has a *lease* (`man 2 fcntl`). Linux makes whoever opens it for writing wait, and sends us a signal. The handler
//! puts a copy in the mapping's place, at the same address and in one step, so threads that are reading notice nothing.
//! The lease belongs to the open file, which only the mapping keeps open. So it ends there, and the writer goes on.
//!
//! A forked child would get no signal, so it maps the file again with a lease of its own. Until then, the mapping that it
//! inherited keeps its parent's lease alive.

use std::ffi::{CString, c_int, c_void};
use std::fs::File;
use std::ops::Deref;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, Ordering::SeqCst};

use memmap2::Mmap;

/// Hardly any program uses it, and it does no harm where it has no handler.
const SIGNAL: c_int = libc::SIGURG;
/// The `libc` crate lacks it.
const F_SETSIG: c_int = 10;

pub(super) struct Leased {
    mapping: Arc<Mapping>,
    slot: &'static Slot,
}

struct Mapping {
    map: Mmap,
    path: CString,
    identity: Identity,
}

/// A file's device and inode.
type Identity = [u64; 2];

/// How the handlers find a mapping. They may interrupt any code, so they neither lock nor allocate.
struct Slot {
    state: AtomicU8,
    mapping: AtomicPtr<Mapping>,
}

const FREE: u8 = 0;
/// Its mapping is not there yet, or is a copy by now.
const TAKEN: u8 = 1;
const WATCHED: u8 = 2;
/// A handler is working on its mapping.
const MOVING: u8 = 3;

static SLOTS: [Slot; 256] = [const {
    Slot {
        state: AtomicU8::new(FREE),
        mapping: AtomicPtr::new(null_mut()),
    }
}; _];

impl Leased {
    /// `None` if we can get no lease, as on another user's file or on most network file systems.
    pub fn map(path: &Path, file: &File) -> Option<Self> {
        let path = CString::new(std::path::absolute(path).ok()?.into_os_string().into_vec()).ok()?;
        watch_forks();
        take_lease(file)?;
        let mapping = Arc::new(Mapping {
            // SAFETY: the lease holds writers back until this is no longer a mapping of the file.
            map: unsafe { super::mapped::map(file) }?,
            path,
            identity: identity_of(file)?,
        });
        let slot = SLOTS.iter().find(|slot| slot.change(FREE, TAKEN))?;
        slot.mapping.store(Arc::as_ptr(&mapping).cast_mut(), SeqCst);
        slot.watch(file);
        Some(Self { mapping, slot })
    }
}

impl Deref for Leased {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.mapping.map
    }
}

impl Drop for Leased {
    fn drop(&mut self) {
        while !self.slot.change(WATCHED, FREE) && !self.slot.change(TAKEN, FREE) {
            std::thread::yield_now();
        }
    }
}

impl Slot {
    fn change(&self, from: u8, to: u8) -> bool {
        self.state.compare_exchange(from, to, SeqCst, SeqCst).is_ok()
    }

    /// The mapping, if the slot was in the state `from`. The caller must then move the slot on from `MOVING`.
    fn start_moving(&self, from: u8) -> Option<&Mapping> {
        // SAFETY: a `Leased` keeps its mapping until it has freed its slot, and does not free one that is `MOVING`.
        self.change(from, MOVING)
            .then(|| unsafe { &*self.mapping.load(SeqCst) })
    }

    fn watch(&self, file: &File) {
        self.state.store(WATCHED, SeqCst);
        // A signal that came before now has passed this slot over.
        if control(file, libc::F_GETLEASE, 0) != Some(libc::F_RDLCK) {
            self.leave_file();
        }
    }

    fn leave_file(&self) {
        if let Some(mapping) = self.start_moving(WATCHED) {
            mapping.become_copy();
            self.state.store(TAKEN, SeqCst);
        }
    }

    fn renew_in_child(&self) {
        // The thread that was moving it is not in the child.
        if let Some(mapping) = self.start_moving(MOVING).or_else(|| self.start_moving(WATCHED)) {
            match mapping.map_again() {
                Some(file) => self.watch(&file),
                None => {
                    mapping.become_copy();
                    self.state.store(TAKEN, SeqCst);
                }
            }
        }
    }
}

impl Mapping {
    fn become_copy(&self) {
        let len = self.map.len();
        let writable = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: new memory, at an address that the system picks.
        let copy = unsafe {
            libc::mmap(
                null_mut(),
                len,
                writable,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
                -1,
                0,
            )
        };
        if copy != libc::MAP_FAILED {
            // SAFETY: the new memory has `len` bytes, and then holds what the mapping does.
            unsafe {
                copy.copy_from_nonoverlapping(self.map.as_ptr().cast(), len);
                self.replace_with(copy);
            }
        }
    }

    /// Maps the same file with a lease of this process, if it is still there and nothing is waiting to write to it.
    fn map_again(&self) -> Option<File> {
        // SAFETY: the path ends in a zero.
        let descriptor = unsafe { libc::open(self.path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK) };
        // SAFETY: the descriptor is new.
        let file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
        identity_of(&file).filter(|&identity| identity == self.identity)?;
        take_lease(&file)?;
        // SAFETY: new memory, at an address that the system picks.
        let again = unsafe {
            libc::mmap(
                null_mut(),
                self.map.len(),
                libc::PROT_READ,
                libc::MAP_SHARED,
                descriptor,
                0,
            )
        };
        // SAFETY: it is the same file, and has had a lease all along.
        (again != libc::MAP_FAILED && unsafe { self.replace_with(again) }).then_some(file)
    }

    /// # Safety
    ///
    /// `other` is a mapping of the same length and content, which nothing else uses.
    unsafe fn replace_with(&self, other: *mut c_void) -> bool {
        let len = self.map.len();
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: every address of the mapping holds the same byte before and after.
        unsafe { libc::mremap(other, len, len, flags, self.map.as_ptr()) != libc::MAP_FAILED }
    }
}

fn identity_of(file: &File) -> Option<Identity> {
    let status = file.metadata().ok()?;
    Some([status.dev(), status.ino()])
}

fn control(file: &File, command: c_int, argument: c_int) -> Option<c_int> {
    // SAFETY: each command that this module gives takes a number, and touches no memory.
    Some(unsafe { libc::fcntl(file.as_raw_fd(), command, argument) }).filter(|&result| result != -1)
}

/// It fails if the file is open for writing.
fn take_lease(file: &File) -> Option<()> {
    handle_signal()?;
    control(file, F_SETSIG, SIGNAL)?;
    // The signal would otherwise go to this thread, which may have ended by then.
    control(file, libc::F_SETOWN, std::process::id() as c_int)?;
    control(file, libc::F_SETLEASE, libc::F_RDLCK).map(drop)
}

/// `None` if the program has its own use for the signal, or blocks it.
fn handle_signal() -> Option<()> {
    /// The signal does not say which file is wanted.
    extern "C" fn leave_all_files(_signal: c_int) {
        // SAFETY: it is this thread's `errno`, which the interrupted code may be about to read.
        let errno = unsafe { *libc::__errno_location() };
        for slot in &SLOTS {
            slot.leave_file();
        }
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = errno };
    }
    let handler = leave_all_files as extern "C" fn(c_int) as libc::sighandler_t;
    // SAFETY: both structs are plain data. The handler uses only atomics and system calls.
    unsafe {
        let mut blocked: libc::sigset_t = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGNAL, std::ptr::null(), &mut action);
        if libc::sigismember(&blocked, SIGNAL) != 0 || ![libc::SIG_DFL, handler].contains(&action.sa_sigaction) {
            return None;
        }
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
        (libc::sigaction(SIGNAL, &action, null_mut()) == 0).then_some(())
    }
}

fn watch_forks() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn renew_all() {
        for slot in &SLOTS {
            slot.renew_in_child();
        }
    }
    if !IS_WATCHING.swap(true, SeqCst) {
        // SAFETY: the handler uses only atomics and system calls, which is allowed between a fork and an exec.
        unsafe { libc::pthread_atfork(None, None, Some(renew_all)) };
    }
}
